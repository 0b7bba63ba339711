// Which files in memory a process has open or mapped, also those that no longer have a name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/sys/file_facts.h"
#include "schema/model.h"
#include "tracker/machine/guarded_thread.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {

struct HeldFile {
  Inode inode;
  // The path that it last had, if that has been unlinked. It may still have another.
  std::string lost_path;
  // Only root can measure a file that is mapped and not open. For others `bytes` is how far the
  // mappings reach, and `allocated` what of that the process has touched.
  bool is_measured = false;
  uint32_t uid = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  SystemTime changed;
};

struct Holder {
  ProcessFacts process;
  bool is_closed = false;  // We may not examine it, and know nothing more.
  JobId job = 0;           // If it holds a job's file.
  std::vector<HeldFile> files;
};

struct WantedFiles {
  uint64_t device = 0;            // All that are on this one.
  bool and_any_unlinked = false;  // Also the unlinked ones of other file systems that have no disk.
};

// Nothing if it holds none. It can hang, as guarded_thread.h explains.
std::optional<Holder> ExamineHolder(const Listed& process, const WantedFiles& wanted, Pulse& pulse);

}  // namespace shmwarden
