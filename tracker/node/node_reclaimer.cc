#include "tracker/node/node_reclaimer.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "schema/related_names.h"

namespace shmwarden {
namespace {

constexpr Duration kRetryPeriod = 1s;
constexpr Duration kLongestRetryPeriod = 60s;
constexpr size_t kMostOrders = 10'000;
constexpr size_t kMostReclaimTasks = 8;
constexpr size_t kLongestWhy = 300;
// A user whose objects are all in use takes no more than this share of one core.
constexpr int kRestForEachIdleTask = 10;

}  // namespace

bool NodeReclaimer::IsNamed(const std::string& name) const {
  return std::ranges::any_of(
      globs_, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

// A database's log must not go before the database.
bool NodeReclaimer::IsDue(const std::string& name, const NodeObject& object) const {
  const auto holds_it_back = [&](const std::string& stem) {
    const NodeObject* older = table_.Find(stem);
    return older != nullptr && !HasOutlivedItsJobs(stem, *older);
  };
  return HasOutlivedItsJobs(name, object) && std::ranges::none_of(StemsOf(name), holds_it_back);
}

bool NodeReclaimer::HasOutlivedItsJobs(const std::string& name, const NodeObject& object) const {
  return object.belongs_to_a_job() && object.FindLiveJob(events_seen_until_) == nullptr &&
         IsNamed(name);
}

void NodeReclaimer::Tick(SteadyTime events_seen_until) {
  events_seen_until_ = events_seen_until;
  std::vector<uint64_t> ended;
  for (const std::shared_ptr<JobCgroup>& cgroup : cgroups_.All()) {
    cgroup->Look();
    if (cgroup->HasEnded(events_seen_until)) ended.push_back(cgroup->inode());
  }
  has_any_ended_ |= !ended.empty();
  const bool has_table_changed = has_any_ended_ && table_.version() != searched_version_ &&
                                 SteadyNow() - searched_at_ > kRetryPeriod;
  if (ended != ended_ || has_table_changed) FindDue();
  ended_ = std::move(ended);
  StartTasks();
}

void NodeReclaimer::FindDue() {
  searched_version_ = table_.version();
  searched_at_ = SteadyNow();
  for (const auto& [name, object] : table_.all()) {
    if (!IsDue(name, object)) continue;
    Attempt& attempt = due_[name];
    if (attempt.identity != object.identity) attempt = {object.identity, object.maker->facts.uid};
  }
}

void NodeReclaimer::StartTasks() {
  const SteadyTime now = SteadyNow();
  const SystemTime judged = SystemNow() - (now - events_seen_until_);
  std::erase_if(rests_until_, [&](const auto& one) { return one.second <= now; });
  std::map<uint32_t, std::pair<std::string, size_t>> orders;
  for (auto next = due_.begin(); next != due_.end();) {
    auto& [name, attempt] = *next;
    const NodeObject* object = table_.Find(name);
    const bool is_there = object != nullptr && object->identity == attempt.identity;
    if (!attempt.is_under_way && (!is_there || !IsDue(name, *object))) {
      next = due_.erase(next);
      continue;
    }
    ++next;
    const bool has_room = orders.contains(attempt.uid)
                              ? orders[attempt.uid].second < kMostOrders
                              : running_.size() + orders.size() < kMostReclaimTasks;
    if (attempt.next_at > now || !has_room || running_.contains(attempt.uid) ||
        rests_until_.contains(attempt.uid))
      continue;
    auto& [text, count] = orders[attempt.uid];
    text += ToLine(ReclaimOrder{name, attempt.identity, object->maker->facts, judged});
    ++count;
    attempt.is_under_way = true;
  }
  for (const auto& [uid, order] : orders) running_.try_emplace(uid, uid, order.first);
}

void NodeReclaimer::AdvanceTasks() {
  for (auto next = running_.begin(); next != running_.end();) {
    const uint32_t uid = next->first;
    Running& running = next->second;
    const auto ending = running.task.Advance(
        [&](std::string_view line) { TakeOutcome(uid, running, ReadReclaimOutcome(line)); });
    if (ending) EndTask(uid, running, *ending);
    next = ending ? running_.erase(next) : std::next(next);
  }
}

void NodeReclaimer::PutOff(Attempt& attempt, std::string_view why) {
  attempt.back_off = std::clamp(2 * attempt.back_off, kRetryPeriod, kLongestRetryPeriod);
  attempt.next_at = SteadyNow() + attempt.back_off;
  attempt.why = Prefix(why, kLongestWhy);
}

void NodeReclaimer::TakeOutcome(uint32_t uid, Running& running, const ReclaimOutcome& outcome) {
  const auto found = due_.find(outcome.name);
  if (found == due_.end() || found->second.uid != uid || !found->second.is_under_way) return;
  Attempt& attempt = found->second;
  attempt.is_under_way = false;
  if (outcome.verdict == ReclaimOutcome::kInUse) attempt.back_off = 0s;
  PutOff(attempt, outcome.why);
  if (outcome.verdict == ReclaimOutcome::kNever) attempt.next_at = kNever;
  if (outcome.verdict != ReclaimOutcome::kRemoved) return;
  ++running.removed;
  running.bytes += std::min(outcome.bytes, uint64_t{1} << 44);
}

void NodeReclaimer::EndTask(uint32_t uid, const Running& running, const Status& status) {
  const std::string why =
      status.ok() ? "its user's tracker has not been asked yet" : status.error().message;
  bool is_news = false;
  for (auto& [name, attempt] : due_) {
    if (attempt.uid != uid || !std::exchange(attempt.is_under_way, false)) continue;
    is_news |= attempt.why != Prefix(why, kLongestWhy);
    PutOff(attempt, why);
  }
  if (!status.ok() && is_news) LogWarning(fmt::format("cannot reclaim for uid {}: {}", uid, why));
  const SteadyTime now = SteadyNow();
  if (running.removed == 0) {
    rests_until_[uid] =
        now + std::min((now - running.started) * kRestForEachIdleTask, kLongestRetryPeriod);
    return;
  }
  reclaimed_ += running.removed;
  reclaimed_bytes_ += running.bytes;
  LogInfo(
      fmt::format("reclaimed {} ({}) of uid {}", running.removed, HumanBytes(running.bytes), uid));
}

std::vector<int> NodeReclaimer::outputs() const {
  std::vector<int> all;
  for (const auto& [uid, running] : running_) all.push_back(running.task.output());
  return all;
}

void NodeReclaimer::AddOutlook(const std::string& name, const NodeObject& object,
                               MakerView& view) const {
  if (!IsNamed(name)) return;
  if (object.spared() != Spared::kNo) {
    view.outlook = Explain(object.spared());
    return;
  }
  const JobCgroup* live = object.FindLiveJob(events_seen_until_);
  const auto due = live == nullptr ? due_.find(name) : due_.end();
  const bool has_failed =
      due != due_.end() && due->second.identity == object.identity && !due->second.why.empty();
  view.will_go = !has_failed || due->second.next_at != kNever;
  if (live != nullptr) {
    // The other job may be another user's.
    view.outlook = live == object.maker->job.get()
                       ? fmt::format("when cgroup {} is empty", live->place().path)
                       : "when the other jobs that have used it have ended";
  } else if (!IsDue(name, object)) {
    view.outlook = "not before the file that it is named after";
  } else {
    view.outlook = !has_failed ? "now" : (view.will_go ? "not while " : "") + due->second.why;
  }
}

}  // namespace shmwarden
