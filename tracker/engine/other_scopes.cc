#include "tracker/engine/other_scopes.h"

#include <vector>

#include "common/sys/mount_view.h"
#include "common/sys/scope_marks.h"
#include "libclient/link/journal_budget.h"
#include "libclient/link/journal_writer.h"

namespace shmwarden {
namespace {

// Whole pages, and more than one, so that release 0.1 can read it too.
size_t BytesFor(const op::Join& join, const std::vector<Change>& changes) {
  journal::Buffer buffer;
  size_t bytes = journal::kHeaderBytes + journal::Encode(join, {}, 0, buffer);
  for (const Change& change : changes) bytes += journal::Encode(change, {}, 0, buffer);
  return (bytes / journal::kOnePageBytes + 1) * journal::kOnePageBytes;
}

Status LeaveJournal(const OwnedDir& scope, const std::vector<Change>& changes) {
  const Result<OwnedDir> journals = scope.OpenChild(state_file::kJournals);
  SHMWARDEN_TRY(journals);
  const op::Join join{.command = "a process of another container", .image = 1};
  const size_t bytes = BytesFor(join, changes);
  if (bytes > journal::kLongestFile || !HasRoomForJournal(*journals, bytes))
    return Error{kLimit, "it has too many journals"};
  Result<JournalWriter> writer =
      JournalWriter::Draft(*journals, kProcessOfAnotherScope, bytes, join, kUnknownView);
  SHMWARDEN_TRY(writer);
  for (const Change& change : changes) SHMWARDEN_CHECK(writer->Append(change, SteadyNow()));
  for (const journal::HeaderFlag flag :
       {journal::kFromElsewhere, journal::kSealed, journal::kLockShowsLife})
    writer->Mark(flag);
  return writer->Publish(*journals);
}

std::vector<Change> ChangesFor(std::span<const Takeover> takeovers) {
  std::vector<Change> changes;
  for (const auto& [object, identity, by_adopt] : takeovers) {
    // As at home, a bare claim gets nothing that a live owner has.
    changes.push_back(
        by_adopt ? Change(op::Adopt{object, identity})
                 : op::Register{.object = object, .identity = identity, .or_attach = true});
    changes.emplace_back(op::Forget{object});
  }
  return changes;
}

}  // namespace

void TellOtherScopes(const StatePlace& place, std::span<const Takeover> takeovers) {
  std::vector<Change> changes;
  place.ForEachOtherScope([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    if (changes.empty()) changes = ChangesFor(takeovers);
    // One that has just been swept needs no telling.
    const Status left = LeaveJournal(scope, changes);
    if (!left.ok() && !left.Is(ENOENT)) SetMark(scope, ScopeMark::kDropped);
  });
}

}  // namespace shmwarden
