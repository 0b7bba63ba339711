#include "tracker/engine/orphan_killer.h"
#include <fmt/format.h>

#include <csignal>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

constexpr Duration kGrace = 2s;

}  // namespace

std::set<ProcessKey> OrphanKiller::FindWorkers(JobId id) {
  std::set<ProcessKey> workers;
  const Job* job = table_.FindJob(id);
  if (job == nullptr || job->ended) return workers;
  for (const Process* member : job->members) {
    if (member != job->main) workers.insert(member->key);
  }
  for (const ProcessKey& holder : job_files_.FindHolders(id)) workers.insert(holder);
  if (job->whole_tree) {
    for (const ProcessKey& member : FindTreeMembers(JobText(id)).found) workers.insert(member);
  }
  return workers;
}

std::vector<int32_t> OrphanKiller::Begin(JobId job) {
  std::set<ProcessKey> workers = FindWorkers(job);
  std::vector<int32_t> signalled;
  for (const ProcessKey& worker : workers) {
    if (Signal(worker, SIGTERM)) signalled.push_back(worker.pid);
  }
  if (signalled.empty()) return signalled;
  LogInfo(fmt::format("sent SIGTERM to {} orphans of job {}", signalled.size(), JobText(job)));
  pending_.push_back({job, SteadyNow() + kGrace, std::move(workers)});
  return signalled;
}

void OrphanKiller::Continue() {
  for (; !pending_.empty() && pending_.front().deadline <= SteadyNow(); pending_.pop_front()) {
    Pending& reap = pending_.front();
    reap.workers.merge(FindWorkers(reap.job));
    for (const ProcessKey& worker : reap.workers) Signal(worker, SIGKILL);
  }
}

}  // namespace shmwarden
