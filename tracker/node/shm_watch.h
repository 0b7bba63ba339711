// fanotify on /dev/shm: the kernel's word of each name that comes or goes, whatever the program.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/identity.h"
#include "common/sys/fd.h"
#include "tracker/node/actor.h"

namespace shmwarden {

struct ShmEvent {
  struct Place {
    Identity directory;
    std::string name;
  };

  // The kernel merges what one process does to one name of one object, and the order is then lost.
  bool is_made = false;  // A new hard link counts too.
  bool is_removed = false;
  bool is_opened = false;
  bool is_renamed = false;
  bool is_directory = false;
  bool is_written = false;

  int32_t pid = 0;  // 0 if that is outside our pid namespace.
  Identity object;
  Place at;
  Place to;                         // Of a rename.
  std::shared_ptr<const Actor> by;  // Null if that is not known.
};

// One thread may read while another uses the rest.
class ShmWatch {
 public:
  enum Scope : uint8_t {
    kTopNames,
    // Names at all levels, opens and writes. To ask for those one object at a time would cost less,
    // but would miss a job that opens a file right after another has made it.
    kAllUse,
  };
  // Its errors say what the machine or the user lacks.
  static Result<ShmWatch> Start(Scope scope);

  enum class Queue : uint8_t { kDrained, kHasMore, kOverflowed };
  // Adds some of the events that are waiting. It never blocks.
  Queue Read(std::vector<ShmEvent>& events) const;
  int fd() const { return group_.get(); }

  bool IsThere(const std::string& name, const Identity& identity) const;
  const Fd& shm() const { return shm_; }
  const Identity& top() const { return top_; }

 private:
  ShmWatch() = default;
  Fd OpenByHandle(const Identity& object) const;

  Fd group_;
  Fd shm_;
  Identity top_;
  uint32_t handle_bytes_ = 0;
};

}  // namespace shmwarden
