// The labels of a user's own series come from fixed sets. Those that name processes, users or jobs
// are only of the largest few, so the number of series is bounded whatever users do.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <span>

#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/measure.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/usage/shares.h"

namespace shmwarden {
namespace {

constexpr std::array kStates{state::kOwned,   state::kOrphaned, state::kDetached, state::kKept,
                             state::kUnowned, state::kWaiting,  state::kLeft};
constexpr size_t kMostHolderSeries = 10;
constexpr size_t kMostUserSeries = 100;
constexpr size_t kMostJobSeries = 50;
constexpr uint64_t kSmallestHolder = uint64_t{1} << 20;

using Labels = std::vector<std::pair<std::string_view, std::string>>;

struct Sample {
  uint64_t value;
  uint32_t uid;
  Labels labels = {};
};

struct Metric {
  std::string name;
  std::string help;
  std::vector<Sample> samples;
};

// Prometheus wants all samples of one metric together.
class Metrics {
 public:
  void Add(std::string_view name, std::string_view help, Sample sample) {
    auto metric = std::ranges::find(all_, name, &Metric::name);
    if (metric == all_.end()) metric = all_.insert(metric, {std::string(name), std::string(help)});
    metric->samples.push_back(std::move(sample));
  }
  const std::deque<Metric>& all() const { return all_; }

 private:
  std::deque<Metric> all_;
};

std::span<const Share> Largest(const std::vector<Share>& shares, size_t most) {
  return std::span(shares).first(std::min(shares.size(), most));
}

void AddTracker(Metrics& metrics, const UserRecords& user) {
  const auto add = [&](std::string_view name, std::string_view help, uint64_t value) {
    metrics.Add(name, help, {value, user.uid});
  };
  const auto jobs = [&](auto is_so) {
    return static_cast<uint64_t>(std::ranges::count_if(user.jobs, is_so));
  };
  add("up", "Whether a tracker runs. An idle one exits.", user.status.running ? 1 : 0);
  add("warnings", "Things that the tracker cannot do here.", user.status.warnings.size());
  add("processes", "Processes that the tracker watches.", user.status.processes);
  add("orphaned_jobs", "Jobs whose workers have outlived their main process.",
      jobs(&JobView::is_stranded));
  add("detached_jobs", "Jobs that go on after their main process left with status 0.",
      jobs(&JobView::detached));
  std::map<std::pair<Kind, std::string_view>, Total> totals;
  for (const ResourceView& resource : user.resources)
    totals[{resource.kind, resource.shown_state()}].Add({.bytes = resource.bytes});
  for (const Kind kind : AllKinds()) {
    for (const std::string_view state : kStates) {
      const Labels labels{{"kind", std::string(NameOf(kind))}, {"state", std::string(state)}};
      metrics.Add("resources", "Tracked objects.",
                  {totals[{kind, state}].objects, user.uid, labels});
      metrics.Add("resource_bytes", "Size of tracked objects.",
                  {totals[{kind, state}].bytes, user.uid, labels});
    }
  }
  add("reclaimed_total", "Objects removed since the tracker started.", user.status.reclaimed);
  add("reclaimed_bytes_total", "Size of those objects.", user.status.reclaimed_bytes);
}

// A command line can hold a secret, and anyone may read metrics. So only the program is named.
void AddShm(Metrics& metrics, const Usage& usage) {
  const auto add = [&](std::string_view name, std::string_view help, uint64_t value) {
    metrics.Add(name, help, {value, geteuid()});
  };
  add("shm_size_bytes", "Size of /dev/shm.", usage.shm.space->size);
  add("shm_free_bytes", "Free room in /dev/shm.", usage.shm.space->free);
  add("shm_untracked_bytes", "Room taken by entries that these trackers do not track.",
      usage.shm.TotalOf(Account::kUntracked).allocated +
          usage.shm.TotalOf(Account::kInOtherContainer).allocated);
  add("shm_unlinked_bytes", "Room taken by files that have no name and are still held.",
      usage.shm.TotalOf(Account::kUnlinked).allocated);
  add("shm_unseen_bytes", "Room that this user cannot account for.", usage.shm.unseen);
  const std::vector<Share> holders =
      AddUp(usage, usage.shm, Grouping::kProcess, OnAccount(Account::kUnlinked));
  for (const Share& share : Largest(holders, kMostHolderSeries)) {
    if (share.allocated < kSmallestHolder) continue;
    metrics.Add("holder_bytes", "Unlinked memory of the processes that hold the most.",
                {share.allocated,
                 share.uid,
                 {{"pid", share.label}, {"program", share.largest->holders[0]->process.program}}});
  }
}

void AddWholeNode(Metrics& metrics, const Usage& usage) {
  const std::vector<Share> users = AddUp(usage, usage.shm, Grouping::kUser);
  for (const Share& share : Largest(users, kMostUserSeries))
    metrics.Add("user_bytes", "Room in /dev/shm of the users who take the most.",
                {share.allocated, share.uid, {{"user", NameOfUser(share.uid)}}});
  const auto jobs = AddUp(usage, usage.shm, Grouping::kJob,
                          [](const Item& item) { return PartyOf(item).placement.slurm_job != 0; });
  for (const Share& share : Largest(jobs, kMostJobSeries)) {
    metrics.Add("slurm_job_bytes", "Room in /dev/shm of the Slurm jobs that take the most.",
                {share.allocated,
                 share.uid,
                 {{"slurm_job", fmt::to_string(PartyOf(*share.largest).placement.slurm_job)}}});
  }
  const auto add = [&](std::string_view name, std::string_view help, uint64_t value) {
    metrics.Add(name, help, {value, geteuid()});
  };
  add("unanswered_users", "Users whose trackers could not be asked.",
      FailuresIn(usage.users).size());
  const NodeStatus node = usage.node ? usage.node->status : NodeStatus();
  add("node_up", "Whether `shmwarden node` runs.", usage.node ? 1 : 0);
  add("node_objects", "Names in /dev/shm that the node has on record.", node.objects);
  add("node_unknown_makers", "Those of them whose maker it does not know.", node.without_maker);
  add("node_rescans_total", "Times that the node has lost events.", node.rescans);
  add("node_reclaimed_total", "Objects removed for the node since it started.", node.reclaimed);
  add("node_reclaimed_bytes_total", "Room that those objects took.", node.reclaimed_bytes);
}

std::string AsLabelValue(std::string_view text) {
  std::string escaped;
  for (const char letter : Printable(text))
    escaped += letter == '"' || letter == '\\' ? Concat('\\', letter) : Concat(letter);
  return escaped;
}

// With the uid, several users' files can share one textfile directory.
std::string AsPrometheus(const Metrics& metrics) {
  std::string text;
  for (const Metric& metric : metrics.all()) {
    const std::string name = "shmwarden_" + metric.name;
    text += fmt::format("# HELP {} {}\n# TYPE {} {}\n", name, metric.help, name,
                        name.ends_with("_total") ? "counter" : "gauge");
    for (const Sample& sample : metric.samples) {
      std::string labels;
      for (const auto& [key, value] : sample.labels)
        labels += fmt::format("{}=\"{}\",", key, AsLabelValue(value));
      text += fmt::format("{}{{{}uid=\"{}\"}} {}\n", name, labels, sample.uid, sample.value);
    }
  }
  return text;
}

std::string AsJson(const Metrics& metrics) {
  std::string text;
  JsonWriter json(text);
  json.Open('[');
  for (const Metric& metric : metrics.all()) {
    for (const Sample& sample : metric.samples) {
      json.Open('{').Field("name", "shmwarden_" + metric.name).Field("value", sample.value);
      for (const auto& [key, value] : sample.labels) json.Field(key, value);
      json.Field("uid", sample.uid).Close('}');
    }
  }
  json.Close(']');
  return text + '\n';
}

Result<int> PrintMetrics(const Arguments& arguments) {
  const Result<bool> all_users = WantsAllUsers(arguments);
  SHMWARDEN_TRY(all_users);
  const Usage usage =
      Measure({.records = {Remote::kToRecover}, .all_users = *all_users, .idle_users_too = true});
  // Zeros in place of a tracker's figures would end its alerts. But one user must not be able to
  // stop the whole node's metrics.
  if (!*all_users && !usage.users[0].failure.empty())
    return Error{kUnavailable, usage.users[0].failure};
  Metrics metrics;
  size_t users = 0;
  for (const UserRecords& user : usage.users) {
    if (user.failure.empty() && (user.uid == geteuid() || user.status.running) &&
        ++users <= kMostUserSeries)
      AddTracker(metrics, user);
  }
  AddShm(metrics, usage);
  if (*all_users) AddWholeNode(metrics, usage);
  Print((arguments.Has("--json") ? AsJson : AsPrometheus)(metrics));
  return kSuccess;
}

}  // namespace

Command MetricsCommand() {
  return {"metrics",
          "Print metrics in Prometheus's text format",
          "It suits node_exporter's textfile collector.",
          {JsonOption(),
           AllUsersOption(
               "every running tracker's, the room by user and by Slurm job, and the node's")},
          PrintMetrics};
}

}  // namespace shmwarden
