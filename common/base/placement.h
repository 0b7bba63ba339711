// Where a scheduler or a launcher has put a process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shmwarden {

struct Placement {
  uint32_t slurm_job = 0;  // Slurm's ids start at 1.
  std::optional<int32_t> rank;

  bool known() const { return slurm_job != 0 || rank; }
  bool operator==(const Placement&) const = default;

  // This is how the stored formats hold it. Zero, which earlier releases write, says nothing.
  uint32_t stored_rank() const { return rank ? static_cast<uint32_t>(*rank) + 1 : 0; }
  static Placement FromStored(uint32_t slurm_job, uint32_t stored_rank);
};

// "Slurm job 8123, rank 2", either half of that, or "".
std::string Describe(const Placement& placement);

}  // namespace shmwarden
