#include "tracker/intake/run_watch.h"

#include "common/sys/process.h"

namespace shmwarden {
namespace {

// The lock is also free inside each exec, until the preload library has been loaded.
constexpr Duration kLongestExec = 500ms;

}  // namespace

bool RunWatch::IsKnownToLive(JobId run, bool is_held, Endings& endings) {
  const auto [entry, is_new] = runs_.try_emplace(run);
  // The end of the first process is as a rule that of the run, so it is worth a look.
  if (const auto first = is_new ? FindLiveProcess(MainPid(run)) : std::nullopt)
    processes_.Add(*first);
  Followed& followed = entry->second;
  if (is_held || (followed.process && HasEnded(*followed.process))) followed.process.reset();
  if (followed.process && SteadyNow() - followed.found_at > kLongestExec)
    endings.outlived_runs.push_back(run);
  return is_held || followed.process;
}

void RunWatch::Follow(JobId run, const ProcessKey& process) {
  runs_[run] = {process, SteadyNow()};
  processes_.Add(process);
}

void RunWatch::ForgetEnded(const Table& table) {
  std::erase_if(runs_,
                [&](const auto& entry) { return !table.unattended().contains(entry.first); });
}

}  // namespace shmwarden
