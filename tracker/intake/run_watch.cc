#include "tracker/intake/run_watch.h"

#include "common/sys/process.h"

namespace shmwarden {
namespace {

constexpr Duration kLongestExec = 500ms;

}  // namespace

RunWatch::Standing RunWatch::Look(const Job& run, bool is_held, Endings& endings) {
  const auto [entry, is_new] = runs_.try_emplace(run.id);
  Watched& watched = entry->second;
  // The end of the first process is as a rule that of the run, and its exec can be slow.
  if (const auto first = is_new ? FindLiveProcess(MainPid(run.id)) : std::nullopt)
    Follow(run.id, *first);
  if (is_held) {
    watched.free_since.reset();
    return Standing::kLives;
  }
  if (!watched.free_since) watched.free_since = SteadyNow();
  const bool is_long_free = SteadyNow() - *watched.free_since > kLongestExec;
  if (watched.survivor && !HasEnded(*watched.survivor)) {
    if (is_long_free && !run.resources.empty()) endings.outlived_runs.push_back(run.id);
    return Standing::kLives;
  }
  if (!run.resources.empty()) return Standing::kMustBeSearchedFor;
  // Nothing hangs on it, and no process without the lock can add anything. But one that has just
  // ended may have, in records that are yet to be read.
  const bool has_news = !endings.deaths.empty() || !endings.execs.empty();
  return is_long_free && !has_news ? Standing::kHasEnded : Standing::kLives;
}

void RunWatch::Follow(JobId run, const ProcessKey& process) {
  runs_[run].survivor = process;
  processes_.Add(process);
}

void RunWatch::ForgetEnded(const Table& table) {
  std::erase_if(runs_,
                [&](const auto& entry) { return !table.unattended().contains(entry.first); });
}

}  // namespace shmwarden
