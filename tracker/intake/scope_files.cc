#include "tracker/intake/scope_files.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/sys/scope_marks.h"

namespace shmwarden {

void ScopeFiles::Resume(const Cursors& cursors) {
  journals_.AddAll(cursors);
  job_files_.NoticeAll(cursors);
  // Any of their writers may have called exec while nobody was watching.
  journals_.SuspectAll();
  for (const auto& [leaf, position] : cursors) {
    if (journals_.HasFile(leaf) || job_files_.HasFile(leaf)) continue;
    moved_[leaf] = 0;
    // A writer that has gone on to another journal knows whether it left anything behind.
    const auto name = journal::ParseFileName(leaf);
    if (name && !journals_.HasAnyOf(name->process, name->image))
      vanished_.push_back({name->process, name->image});
  }
}

std::optional<Records> ScopeFiles::Read(SteadyTime cutoff) {
  if (!look_for_news_()) return std::nullopt;
  Records records;
  records.vanished = std::exchange(vanished_, {});
  ReadMarks(records);
  job_files_.Read(records, moved_);
  journals_.Read(cutoff, records, moved_);
  Translate(records.entries);
  return records;
}

// A client's mark is taken down at once, so that the client can put up another. Ours stands in for
// it.
void ScopeFiles::ReadMarks(Records& records) {
  const bool is_first = !std::exchange(has_read_, true);
  awaits_socket_ = false;
  if (is_first && HasMark(scope_, ScopeMark::kUnsaved)) records.lost_by_anyone = is_marked_ = true;
  for (const ScopeMark mark : {ScopeMark::kQueued, ScopeMark::kDropped}) {
    if (!HasMark(scope_, mark)) continue;
    if (MarkUnsaved()) SetMark(scope_, mark, false);
    records.lost_by_anyone |= is_first || mark == ScopeMark::kDropped;
    // The request may have come after this turn's look at the socket.
    awaits_socket_ = true;
  }
  if (is_first) {
    records.journals_may_be_gone = true;
    is_behind_ = HasMark(scope_, ScopeMark::kBehind);
    records.intents_are_stale = is_behind_ || records.lost_by_anyone;
  }
  if (records.lost_by_anyone) LogWarning("a record was lost, so all that is tracked is kept");
}

void ScopeFiles::Translate(std::vector<Records::Entry>& entries) const {
  // An unregister may mean the name as it was in a view that its sender has left.
  const auto is_ambiguous = [&](const Records::Entry& entry) {
    return std::holds_alternative<op::Unregister>(entry.change) && views_.HasMoved(entry.sender);
  };
  const auto needs_it = [&](const Records::Entry& entry) {
    const ObjectName* object = ObjectOf(entry.change);
    return object != nullptr && IsNamedByPath(object->kind) &&
           (!views_.IsOurs(entry.view) || is_ambiguous(entry));
  };
  if (std::ranges::none_of(entries, needs_it)) return;
  for (Records::Entry& entry : std::exchange(entries, {})) {
    if (!needs_it(entry) ||
        (!is_ambiguous(entry) && views_.TranslateFrom(entry.view, *ObjectOf(entry.change)).ok())) {
      entries.push_back(std::move(entry));
    } else if (IsSafeUnderAnyName(entry.change)) {
      for (ObjectName& reading : views_.Readings(*ObjectOf(entry.change))) {
        entries.push_back(entry);
        *ObjectOf(entries.back().change) = std::move(reading);
      }
    }
  }
}

// Anyone can make a note, so it counts only for a process that has no better way. One that has left
// our /dev/shm cannot make that, and its flag may have been deleted.
bool ScopeFiles::IsCutOff(const Image& client) {
  const ProcessKey& process = client.process;
  if (loss_signs_.HasRaisedFlag(process)) return true;
  return !journals_.HasAnyInPlace(client) &&
         (loss_signs_.TakeNote(process) || views_.HasLeftOurShm(process));
}

std::optional<op::Intend> ScopeFiles::IntentOf(const Image& image) {
  std::optional<Records::Entry> entry = journals_.IntentOf(image);
  if (!entry) return std::nullopt;
  auto& intent = std::get<op::Intend>(entry->change);
  const bool is_usable = views_.IsOurs(entry->view) ||
                         views_.TranslateFrom(entry->view, intent.object).ok() ||
                         intent.identity.known();
  return is_usable ? std::optional(std::move(intent)) : std::nullopt;
}

void ScopeFiles::FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) {
  journals_.Finish(process, image);
  loss_signs_.TakeNote(process);  // One that did not count must go too.
  if (!image) loss_signs_.FinishFlag(process);
}

bool ScopeFiles::TakeCursors(Cursors& cursors) {
  for (const auto& [leaf, position] : moved_) cursors[leaf] = position;
  moved_.clear();
  return journals_.TakeDeleted();
}

void ScopeFiles::Release() {
  journals_.Release(moved_);
  job_files_.Release(moved_);
  RemoveLossSigns();
}

bool ScopeFiles::MarkUnsaved() {
  is_marked_ = true;
  // With no tracker's file there is no directory, and so no database that could mislead.
  return SetMark(scope_, ScopeMark::kUnsaved) || !scope_.Has(state_file::kTrackerLock);
}

void ScopeFiles::MarkBehind() {
  is_behind_ = true;
  SetMark(scope_, ScopeMark::kBehind);
}

void ScopeFiles::MarkSaved() {
  if (std::exchange(is_behind_, false)) SetMark(scope_, ScopeMark::kBehind, false);
  if (!awaits_socket_ && std::exchange(is_marked_, false))
    SetMark(scope_, ScopeMark::kUnsaved, false);
}

}  // namespace shmwarden
