#include "tracker/machine/sysv_table.h"

#include <sys/shm.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/sysv_kind.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

// The columns of /proc/sysvipc/shm.
enum SysvColumn : uint8_t {
  kKey,
  kId,
  kMode,
  kSize,
  kCreator,
  kLastUser,
  kAttachments,
  kUid,
  kAttached = 11,
  kDetached,
  kChanged,
  kResident,
  kSwapped,
};

}  // namespace

bool SysvSegment::HasName(const std::string& other) const {
  return other == name || other == SysvIdName(id);
}

Result<ProcessFacts> SysvSegment::LookAtCreator() const {
  Result<ProcessFacts> live = LookAtProcess(creator);
  // System V stamps whole seconds.
  if (live.ok() && live->key.start > TicksAt(changed + 2s))
    return Error{kNoProcess, "it has ended"};
  return live;
}

std::vector<SysvSegment> ListSysvSegments() {
  std::vector<SysvSegment> segments;
  const std::string text = ReadFile("/proc/sysvipc/shm", kLongestProcFile).value_or("");
  for (const std::string_view line : Split(text, '\n')) {
    auto words = Split(line, ' ');
    std::erase(words, "");
    if (words.size() <= kSwapped || !ParseNumber<int32_t>(words[kId])) continue;
    const auto number = [&](SysvColumn column) {
      return ParseNumber<uint64_t>(words[column]).value_or(0);
    };
    const auto small = [&](SysvColumn column) {
      return ParseNumber<int32_t>(words[column]).value_or(0);
    };
    const auto time = [&](SysvColumn column) {
      return SystemTime(std::chrono::seconds(number(column)));
    };
    segments.push_back(
        {.name = small(kKey) != IPC_PRIVATE ? SysvKeyName(small(kKey)) : SysvIdName(small(kId)),
         .id = small(kId),
         .uid = static_cast<uint32_t>(number(kUid)),
         .bytes = number(kSize),
         .allocated = number(kResident) + number(kSwapped),
         .creator = small(kCreator),
         .last_user = small(kLastUser),
         .attachments = number(kAttachments),
         .changed = time(kChanged),
         .last_used = std::max({time(kChanged), time(kAttached), time(kDetached)}),
         .was_attached = number(kAttached) != 0,
         .is_removed = (ParseNumber<uint32_t>(words[kMode], 8).value_or(0) & SHM_DEST) != 0});
  }
  return segments;
}

}  // namespace shmwarden
