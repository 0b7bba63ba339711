#include "tracker/intake/scope_files.h"

namespace shmwarden {

void ScopeFiles::Resume(const Cursors& cursors) {
  journals_.AddAll(cursors);
  job_files_.NoticeAll(cursors);
  // Any of their writers may have called exec while nobody was watching.
  journals_.SuspectAll();
  for (const auto& [leaf, position] : cursors) {
    if (!journals_.HasFile(leaf) && !job_files_.HasFile(leaf)) moved_[leaf] = 0;
  }
}

std::optional<Records> ScopeFiles::Read(SteadyTime cutoff) {
  if (!look_for_news_()) return std::nullopt;
  Records records;
  job_files_.Read(records, moved_);
  journals_.Read(cutoff, records, moved_);
  return records;
}

void ScopeFiles::TakeCursors(Cursors& cursors) {
  for (const auto& [leaf, position] : moved_) cursors[leaf] = position;
  moved_.clear();
}

void ScopeFiles::Release(bool commit_is_durable) {
  journals_.Release(commit_is_durable, moved_);
  job_files_.Release(moved_);
}

}  // namespace shmwarden
