// What tells people which process is meant.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/identity.h"
#include "common/base/placement.h"
#include "common/base/result.h"
#include "common/sys/process_list.h"

namespace shmwarden {

struct ProcessFacts {
  ProcessKey key;
  uint32_t uid = 0;
  std::string program;  // The kernel's short name for it, which has none of its arguments.
  std::string command;
  Placement placement;
  std::string unit;  // As UnitIn gives it.
};

// It can hang, as guarded_thread.h explains.
std::optional<ProcessFacts> ReadProcessFacts(const Listed& process);

// The same with a guard. It fails with ESRCH if no live process has that pid. After one look has
// hung it fails for all others too, so that many such processes take no longer than one.
Result<ProcessFacts> LookAtProcess(int32_t pid);

// These two take the process's directory in /proc, and never hang.
std::optional<uint32_t> UserOfProcess(const std::string& directory);
std::string ProgramIn(const std::string& directory);

// "alice", or "uid 2001" for one that has no name.
const std::string& NameOfUser(uint32_t uid);

}  // namespace shmwarden
