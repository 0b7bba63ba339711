#include "tracker/engine/committer.h"

#include "common/base/log.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

// How many rows of each sort that can wait go into one commit.
constexpr size_t kLeisurelyRows = 2000;

}  // namespace

Status Committer::Load() {
  Result<Storage::Loaded> loaded = Storage::Loaded{};
  core_.Load([&](RowSink& sink) {
    loaded = storage_.Load(sink);
    return loaded.ok() && loaded->whole;
  });
  SHMWARDEN_TRY(loaded);
  records_.Resume(loaded->cursors);
  return {};
}

Status Committer::Commit() {
  if (storage_.TakeEmptied()) core_.MarkNothingSaved();
  cursors_matter_ |= records_.TakeCursors(cursors_);
  // A long run of removals goes first: most of its rows would only be written to be trimmed.
  const size_t leisurely = core_.CountDue() > 0 ? 0 : kLeisurelyRows;
  Batch batch = core_.CollectChanges(leisurely);
  const auto entries = static_cast<ptrdiff_t>(std::min(leisurely, history_.size()));
  batch.history.assign(history_.begin(), history_.begin() + entries);
  if (batch.empty() && !cursors_matter_ && cursors_.size() < kLeisurelyRows) {
    failure_.clear();  // What could not be written has since been undone.
    return {};
  }
  batch.cursors = cursors_;
  if (Status status = storage_.Commit(batch); !status.ok()) {
    if (failure_.empty()) LogWarning("cannot commit; will keep trying: " + status.error().message);
    failure_ = status.error().message;
    return status;
  }
  core_.MarkSaved();
  history_.erase(history_.begin(), history_.begin() + entries);
  cursors_.clear();
  cursors_matter_ = false;
  failure_.clear();
  return {};
}

// Records in memory are all that there is of an empty table, too.
bool Committer::HasUnsaved() const {
  const Table& table = core_.table();
  return !failure_.empty() ||
         (!storage_.IsDurable() && !(table.resources().empty() && table.live().empty()));
}

void Committer::ReleaseRecords() {
  if (IsDurable()) {
    sparing_saved_ = core_.CountSparing();
    has_only_copy_ = false;
    records_.Release();
    return records_.MarkSaved();
  }
  records_.MarkBehind();
  const bool releases = !HasUnsaved() || records_.IsCrowded();
  has_only_copy_ |= releases && core_.CountSparing() != sparing_saved_;
  if (has_only_copy_ && !records_.MarkUnsaved()) return;
  if (releases) records_.Release();
}

bool Committer::HasBacklog() const {
  return failure_.empty() && (!history_.empty() || core_.table().unsaved().HasLeisurely());
}

std::string Committer::Warning() const {
  if (!storage_.IsDurable())
    return "no room for the database: records are in memory until there is";
  return failure_.empty() ? "" : "cannot write the database: " + failure_;
}

void Committer::AddToHistory(HistoryRow entry) {
  history_.push_back(std::move(entry));
  if (history_.size() > limits::kHistoryRows) history_.pop_front();
}

void Committer::FlushHistory() {
  if (history_.empty()) return;
  if (storage_.Commit({.history = {history_.begin(), history_.end()}}).ok()) history_.clear();
}

Result<std::vector<HistoryRow>> Committer::History(const HistoryFilter& filter) {
  FlushHistory();
  return storage_.History(filter);
}

}  // namespace shmwarden
