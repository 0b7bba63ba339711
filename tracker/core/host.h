// All that the rules need of the world. The server answers from the system, tests from a model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/kinds/object_name.h"
#include "schema/message.h"
#include "tracker/core/entities.h"

namespace shmwarden {

class Host {
 public:
  struct Found {
    std::string name;
    Identity identity;
    SystemTime born;
  };

  virtual ~Host() = default;

  virtual Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) = 0;
  // The object under that name, if it is of that kind and the user's own.
  virtual std::optional<Found> FindExpected(Kind kind, const std::string& name) = 0;
  // The object that `pid` made under this intent before it ended, if that is beyond doubt.
  virtual std::optional<Found> FindIntended(const Message& intent, int32_t pid) = 0;
  // True of a process whose death is known, and not yet applied.
  virtual bool HasEnded(const ProcessKey& process) = 0;
  virtual std::string CommandOf(const ProcessKey& process) = 0;

  // Asks for Core::ProcessDied in due course.
  virtual void Watch(const ProcessKey& process) = 0;
  virtual void KillOrphans(JobId job) = 0;
  virtual void Announce(std::string_view event, const Resource& resource, const Process* by) = 0;
};

}  // namespace shmwarden
