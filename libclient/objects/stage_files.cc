#include "libclient/objects/stage_files.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

StageFiles::StageFiles(const std::string& place) {
  // A directory in /dev/shm whose name went on with a dash would be taken for a user's state.
  const std::string stem =
      PathIn(ParentOf(place), Concat(".shmwarden.stage-", Hex(Hash(LeafOf(place)))));
  record = stem + ".record";
  kept = stem + ".kept";
  draft = stem + ".draft";
  turn = stem + ".turn";
}

std::optional<StageRecord> ReadStageRecord(const std::string& path) {
  constexpr size_t kMostBytes = 65536;
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (!facts || facts->stx_uid != geteuid() || !S_ISREG(facts->stx_mode)) return std::nullopt;
  return ParseStageRecord(ReadAll(OpenToLook(path).get(), kMostBytes).value_or(""));
}

Status KeepStagedCopiesAround(const std::string& path) {
  for (std::string place = path; place != "/"; place = ParentOf(place)) {
    const StageFiles files(place);
    const std::optional<StageRecord> record = ReadStageRecord(files.record);
    if (!record || !IdentifyAt(AT_FDCWD, place.c_str(), record->copy.scheme).Shows(record->copy))
      continue;
    const bool is_linked = link(files.record.c_str(), files.kept.c_str()) == 0;
    const int failure = errno;
    if (!is_linked && !IsKeptStagedCopy(place, record->copy))
      return SystemError("cannot keep the staged copy " + Quoted(place), failure);
  }
  return {};
}

bool IsKeptStagedCopy(const std::string& path, const Identity& identity) {
  const std::optional<StageRecord> record = ReadStageRecord(StageFiles(path).kept);
  return record && record->copy == identity;
}

}  // namespace shmwarden
