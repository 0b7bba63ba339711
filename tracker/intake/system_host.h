// Answers the core's questions from the real system.
#pragma once

#include <cstdint>

#include "tracker/core/host.h"
#include "tracker/intake/job_files.h"

namespace shmwarden {

class SystemHost : public Host {
 public:
  // Without the scope's job files, it takes any process to have workers.
  explicit SystemHost(const JobFiles* job_files = nullptr) : job_files_(job_files) {}

  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) final;
  bool NameOneObject(const ObjectName& one, const ObjectName& other) final;
  std::optional<Found> FindExpected(Kind kind, const std::string& name) override;
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) override;
  bool HasEnded(const ProcessKey& process) override;
  bool IsInTree(const ProcessKey& process, JobId job) override;
  bool MayHaveWorkers(const ProcessKey& process, JobId job) override;
  std::string CommandOf(const ProcessKey& process) override;
  Placement PlacementOf(const ProcessKey& process) override;

 private:
  const JobFiles* job_files_;
};

}  // namespace shmwarden
