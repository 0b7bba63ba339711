// What is to be staged: a file or a directory, and how it stands now.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/base/result.h"
#include "common/sys/file_facts.h"

namespace shmwarden {

struct SourceEntry {
  const std::string& path;
  std::string_view inner;  // The end of that path, from the slash after the source's own.
  struct statx facts;      // Of what a link leads to, unless the link itself is to be copied.
  std::optional<std::string> link;
  bool may_repeat;  // Another entry can be the same file.
};
// A directory comes before its contents, and those come in the order of their names. A link that
// leads out of the source would lead nowhere in a copy, so it stands for what it leads to.
Status WalkSource(const std::string& source,
                  const std::function<Status(const SourceEntry&)>& visit);

// Calls `each` with the start and the end of every part of the file that is no hole.
Status ForEachExtent(int file, uint64_t size,
                     const std::function<Status(uint64_t, uint64_t)>& each);

struct Survey {
  bool is_directory = false;
  // It covers which files these are, and their names, modes, sizes and times.
  uint64_t fingerprint = 0;
  uint64_t files = 0;
  uint64_t inodes = 0;
  uint64_t bytes = 0;  // Without holes, and with each file counted once.
  uint64_t room = 0;   // The same in whole pages.
  uint64_t largest_file = 0;
  std::string special_file;  // The first that is left out: a FIFO, a socket or a device.
};
// It refuses a source that leads to `destination`, the directory that is to have the copy. It calls
// `go_on` now and then, and ends with its error.
Result<Survey> SurveySource(const std::string& source, const std::string& destination,
                            const std::function<Status()>& go_on);

}  // namespace shmwarden
