// Answers the core's questions from the real system.
#pragma once

#include <cstdint>

#include "tracker/core/host.h"

namespace shmwarden {

class SystemHost : public Host {
 public:
  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) final;
  bool NameOneObject(const ObjectName& one, const ObjectName& other) final;
  std::optional<Found> FindExpected(Kind kind, const std::string& name) override;
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) override;
  bool HasEnded(const ProcessKey& process) override;
  bool IsInTree(const ProcessKey& process, JobId job) override;
  std::string CommandOf(const ProcessKey& process) override;
};

}  // namespace shmwarden
