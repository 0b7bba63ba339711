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
  records_.TakeCursors(cursors_);
  // A long run of removals goes first: most of its rows would only be written to be trimmed.
  const size_t leisurely = core_.CountDue() > 0 ? 0 : kLeisurelyRows;
  Batch batch = core_.CollectChanges(leisurely);
  const auto entries = static_cast<ptrdiff_t>(std::min(leisurely, history_.size()));
  batch.history.assign(history_.begin(), history_.begin() + entries);
  if (batch.empty() && cursors_.size() < kLeisurelyRows) return {};
  batch.cursors = cursors_;
  if (Status status = storage_.Commit(batch); !status.ok()) {
    if (failure_.empty()) LogWarning("cannot commit; will keep trying: " + status.error().message);
    failure_ = status.error().message;
    return status;
  }
  core_.MarkSaved();
  history_.erase(history_.begin(), history_.begin() + entries);
  cursors_.clear();
  failure_.clear();
  return {};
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
