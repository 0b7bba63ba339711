// Answers the core's questions about objects from the real system.
#pragma once

#include <cstdint>

#include "common/kinds/kind_ops.h"
#include "tracker/core/host.h"

namespace shmwarden {

class SystemHost : public Host, public Listener {
 public:
  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) final;
  bool NameOneObject(const ObjectName& one, const ObjectName& other) final {
    return shmwarden::NameOneObject(one, other);
  }
  std::optional<Found> FindExpected(Kind kind, const std::string& name) final;
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) final;
};

}  // namespace shmwarden
