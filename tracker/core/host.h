// What the core needs of the world. The tracker answers from the system, and tests from a model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/changes.h"
#include "tracker/core/entities.h"

namespace shmwarden {

// Answers the core's questions, and changes nothing.
class Host {
 public:
  struct Found {
    std::string name;
    Identity identity;
    SystemTime born;  // Zero where the file system does not say.
    // In place of that: it is no younger than this, and looks younger each time that it is used.
    SystemTime first_trace = {};
  };

  virtual ~Host() = default;

  virtual Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) = 0;
  // Whether two names, under which the same identity was seen, are the same name to the system.
  virtual bool NameOneObject(const ObjectName& one, const ObjectName& other) = 0;
  // The object under that name, if it is of that kind and the user's own.
  virtual std::optional<Found> FindExpected(Kind kind, const std::string& name) = 0;
  // The object that `pid` made under this intent before it ended, if that is beyond doubt.
  virtual std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) = 0;
  // True of a process that is dead, whether or not the core has been told.
  virtual bool HasEnded(const ProcessKey& process) = 0;
  // Whether it runs under the `run --native` of that job, though it may never have said so.
  virtual bool IsInTree(const ProcessKey& process, JobId job) = 0;
  // For a process of such a run that has ended: whether a worker or a fork of its own may live on.
  virtual bool MayHaveWorkers(const ProcessKey& process, JobId job) = 0;
  virtual std::string CommandOf(const ProcessKey& process) = 0;
  virtual Placement PlacementOf(const ProcessKey& /*process*/) { return {}; }
};

// The sender of what other scopes tell us. No process has that pid.
inline constexpr ProcessKey kProcessOfAnotherScope{INT32_MAX, 1};

// An object that a process has come to own without having made it.
struct Takeover {
  ObjectName object;
  Identity identity;
  bool by_adopt = false;
};

// Hears what the core wants done. It must not call back into the core.
class Listener {
 public:
  virtual ~Listener() = default;

  // Asks for Core::ProcessDied in due course.
  virtual void Watch(const ProcessKey& process) = 0;
  virtual void KillOrphans(JobId job) = 0;
  // The resource had no owner here that made it, and may have one in another scope.
  virtual void TakenOver(const Resource& /*resource*/, bool /*by_adopt*/) {}
  // One of the events of `shmwarden watch`.
  virtual void Announce(std::string_view event, const Resource& resource, const Process* by) = 0;
};

}  // namespace shmwarden
