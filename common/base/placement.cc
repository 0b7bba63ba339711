#include "common/base/placement.h"

#include "common/base/text.h"

namespace shmwarden {

Placement Placement::FromStored(uint32_t slurm_job, uint32_t stored_rank) {
  if (stored_rank == 0 || stored_rank - 1 > INT32_MAX) return {slurm_job};
  return {slurm_job, static_cast<int32_t>(stored_rank - 1)};
}

std::string Describe(const Placement& placement) {
  const std::string job = placement.slurm_job != 0 ? Concat("Slurm job ", placement.slurm_job) : "";
  return placement.rank ? Concat(job, job.empty() ? "" : ", ", "rank ", *placement.rank) : job;
}

}  // namespace shmwarden
