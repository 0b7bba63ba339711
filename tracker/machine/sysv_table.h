// The System V segments of this IPC namespace, as the kernel shows them to every user.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {

struct SysvSegment {
  std::string name;  // As the kind sysv-shm has it.
  int32_t id = 0;
  uint32_t uid = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  // Either is 0 for a process outside our pid namespace.
  int32_t creator = 0;
  int32_t last_user = 0;
  uint64_t attachments = 0;
  SystemTime changed;    // Its birth, unless someone has set its attributes since.
  SystemTime last_used;  // The latest of that, an attach and a detach.
  bool was_attached = false;
  bool is_removed = false;  // It lingers only until its last detach.

  bool HasName(const std::string& other) const;
  // Fails with ESRCH if it has ended, even if a later process has its pid.
  Result<ProcessFacts> LookAtCreator() const;
};
std::vector<SysvSegment> ListSysvSegments();

}  // namespace shmwarden
