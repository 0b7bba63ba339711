// Every label comes from a fixed set, so the number of series never grows.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"

namespace shmwarden {
namespace {

constexpr std::array kStates{state::kOwned,   state::kOrphaned, state::kKept,
                             state::kUnowned, state::kWaiting,  state::kLeft};

struct Sample {
  uint64_t value;
  std::string_view kind = {};
  std::string_view state = {};
};

struct Metric {
  std::string name;
  std::string help;
  std::vector<Sample> samples;
};

std::vector<Metric> Collect(const StatusView& status, std::vector<ResourceView> resources,
                            const std::vector<JobView>& jobs) {
  Metric counts{"resources", "Tracked objects."};
  Metric sizes{"resource_bytes", "Size of tracked objects."};
  for (const Kind kind : AllKinds()) {
    for (const std::string_view state : kStates) {
      Sample& count = counts.samples.emplace_back(Sample{0, NameOf(kind), state});
      Sample& size = sizes.samples.emplace_back(count);
      for (const ResourceView& resource : resources) {
        if (resource.kind != kind || resource.state != state) continue;
        ++count.value;
        size.value += resource.bytes;
      }
    }
  }
  std::erase_if(resources, [](const ResourceView& resource) { return resource.owner.pid == 0; });
  uint64_t untracked = 0;
  for (const ShmEntry& entry : UntrackedEntries(resources)) untracked += entry.allocated;
  const FreeSpace space = FreeSpaceInShm();
  const auto orphaned = static_cast<uint64_t>(std::ranges::count_if(jobs, &JobView::orphaned));
  return {{"up", "Whether a tracker runs. An idle one exits.", {{status.running ? 1U : 0U}}},
          {"warnings", "Things that the tracker cannot do here.", {{status.warnings.size()}}},
          {"processes", "Processes that the tracker watches.", {{status.processes}}},
          {"orphaned_jobs", "Jobs whose workers have outlived their main process.", {{orphaned}}},
          counts,
          sizes,
          {"reclaimed_total", "Objects removed since the tracker started.", {{status.reclaimed}}},
          {"reclaimed_bytes_total", "Size of those objects.", {{status.reclaimed_bytes}}},
          {"shm_size_bytes", "Size of /dev/shm.", {{space.size}}},
          {"shm_free_bytes", "Free room in /dev/shm.", {{space.free}}},
          {"shm_untracked_bytes",
           "FreeSpace taken by entries that this user does not track.",
           {{untracked}}}};
}

// With the uid, several users' files can share one textfile directory.
std::string AsPrometheus(const std::vector<Metric>& metrics) {
  std::string text;
  for (const Metric& metric : metrics) {
    const std::string name = "shmwarden_" + metric.name;
    text += fmt::format("# HELP {} {}\n# TYPE {} {}\n", name, metric.help, name,
                        name.ends_with("_total") ? "counter" : "gauge");
    for (const Sample& sample : metric.samples) {
      const std::string labels =
          sample.kind.empty() ? ""
                              : fmt::format("kind=\"{}\",state=\"{}\",", sample.kind, sample.state);
      text += fmt::format("{}{{{}uid=\"{}\"}} {}\n", name, labels, geteuid(), sample.value);
    }
  }
  return text;
}

std::string AsJson(const std::vector<Metric>& metrics) {
  std::string text;
  JsonWriter json(text);
  json.Open('[');
  for (const Metric& metric : metrics) {
    for (const Sample& sample : metric.samples) {
      json.Open('{').Field("name", "shmwarden_" + metric.name).Field("value", sample.value);
      if (!sample.kind.empty()) json.Field("kind", sample.kind).Field("state", sample.state);
      json.Close('}');
    }
  }
  json.Close(']');
  return text + '\n';
}

Result<int> PrintMetrics(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRecover);
  SHMWARDEN_TRY(remote);
  const auto status = remote->GetStatus();
  auto resources = remote->Resources();
  const auto jobs = remote->Jobs();
  SHMWARDEN_TRY(status);
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(jobs);
  Print((arguments.Has("--json") ? AsJson
                                 : AsPrometheus)(Collect(*status, std::move(*resources), *jobs)));
  return kSuccess;
}

}  // namespace

Command MetricsCommand() {
  return {"metrics",
          "Print metrics in Prometheus's text format",
          "It suits node_exporter's textfile collector.",
          {JsonOption()},
          PrintMetrics};
}

}  // namespace shmwarden
