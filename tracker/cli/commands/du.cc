#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <span>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"

namespace shmwarden {
namespace {

using Column = TextTable::Column;
constexpr size_t kRowsShown = 8;

struct Share {
  std::string label;
  std::string note;
  uint64_t objects = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  bool orphaned = false;
  std::string largest;
  uint64_t largest_allocated = 0;

  void Add(const auto& object) {
    ++objects;
    bytes += object.bytes;
    allocated += object.allocated;
    if (largest.empty() || object.allocated > largest_allocated) {
      largest = object.name;
      largest_allocated = object.allocated;
    }
  }
};

struct Usage {
  FreeSpace space = FreeSpaceInShm();
  Share tracked;
  Share untracked;
  Share neighbours;
  std::vector<Share> jobs;
  std::vector<Share> commands;
  std::vector<Share> strays;
  uint64_t unexplained = 0;  // Unlinked but still mapped, unreadable, or the trackers' own.
};

std::vector<Share> LargestFirst(std::map<std::string, Share>&& shares) {
  std::vector<Share> sorted;
  for (auto& [label, share] : shares) sorted.emplace_back(std::move(share)).label = label;
  std::ranges::stable_sort(sorted, std::greater(), [](const Share& share) {
    return std::pair(share.allocated, share.bytes);
  });
  return sorted;
}

Usage Measure(std::vector<ResourceView> resources, const std::vector<JobView>& live_jobs) {
  Usage usage;
  std::erase_if(resources, [](const ResourceView& resource) { return resource.owner.pid == 0; });
  std::map<std::string, Share> jobs;
  std::map<std::string, Share> commands;
  std::map<std::string, Share> strays;
  uint64_t explained = 0;
  // A worker's own command line says only that it is a worker.
  std::map<JobId, std::string> main_commands;
  for (const JobView& job : live_jobs) main_commands[job.id] = job.command;
  for (ResourceView& resource : resources) {
    // The tracker measures only the start of a large directory.
    if (const auto whole =
            resource.kind == Kind::kDir ? Examine(resource.kind, resource.name) : std::nullopt) {
      resource.bytes = whole->bytes;
      resource.allocated = whole->allocated;
    }
    std::string& command = main_commands[resource.job];
    if (command.empty()) command = resource.owner.command;
    Share& job = jobs[JobText(resource.job)];
    job.note = command;
    job.orphaned |= resource.orphaned;
    for (Share* share : {&usage.tracked, &job, &commands[command]}) share->Add(resource);
    explained += IsInShm(resource.kind, resource.name) ? resource.allocated : 0;
  }
  for (ResourceView& resource : AskNeighbours().resources) {
    if (resource.owner.pid == 0 || !IsInShm(resource.kind, resource.name)) continue;
    usage.neighbours.Add(resources.emplace_back(std::move(resource)));
  }
  for (const ShmEntry& entry : UntrackedEntries(resources)) {
    Share& stray = strays[LeafOf(PathOrName(entry.kind, entry.name))];
    const std::string_view label = LabelOf(entry.kind, entry.name);
    stray.note = fmt::format("{}{}uid {}, {} old", label, label.empty() ? "" : ", ", entry.uid,
                             HumanDuration(SystemNow() - entry.changed));
    stray.Add(entry);
    usage.untracked.Add(entry);
  }
  explained += usage.untracked.allocated + usage.neighbours.allocated;
  usage.unexplained = usage.space.used() - std::min(explained, usage.space.used());
  usage.jobs = LargestFirst(std::move(jobs));
  usage.commands = LargestFirst(std::move(commands));
  usage.strays = LargestFirst(std::move(strays));
  return usage;
}

JsonWriter& WriteSizes(JsonWriter& json, const Share& share) {
  return json.Field("objects", share.objects)
      .Field("bytes", share.bytes)
      .Field("allocated", share.allocated);
}

void PrintUsageAsJson(const Usage& usage) {
  std::string text;
  JsonWriter json(text);
  json.Open('{').Field("size", usage.space.size).Field("used", usage.space.used());
  json.Field("free", usage.space.free).Field("unexplained", usage.unexplained);
  WriteSizes(json.Key("tracked").Open('{'), usage.tracked).Close('}');
  WriteSizes(json.Key("untracked").Open('{'), usage.untracked).Close('}');
  WriteSizes(json.Key("other_containers").Open('{'), usage.neighbours).Close('}');
  json.Key("jobs").Open('[');
  for (const Share& job : usage.jobs) {
    json.Open('{').Field("job", job.label).Field("command", job.note);
    WriteSizes(json.Field("orphaned", job.orphaned), job).Close('}');
  }
  json.Close(']').Key("commands").Open('[');
  for (const Share& command : usage.commands) {
    WriteSizes(json.Open('{').Field("command", command.label), command).Close('}');
  }
  json.Close(']').Key("untracked_entries").Open('[');
  for (const Share& stray : usage.strays)
    WriteSizes(json.Open('{').Name(stray.label), stray).Close('}');
  json.Close(']').Close('}');
  Print(text + '\n');
}

void PrintShares(const std::vector<Share>& shares, Column label, const std::string& note_title,
                 double scale) {
  if (shares.empty()) return;
  TextTable table({std::move(label),
                   {"COUNT", Column::kRight},
                   {"SIZE", Column::kRight},
                   {"USED", Column::kRight},
                   {"", Column::kOptional},
                   {note_title, Column::kShrinks}});
  for (const Share& share : std::span(shares).first(std::min(shares.size(), kRowsShown))) {
    table.Add({share.label, fmt::to_string(share.objects), HumanBytes(share.bytes),
               HumanBytes(share.allocated),
               Bar(static_cast<double>(share.allocated) / scale,
                   static_cast<double>(share.bytes) / scale),
               (share.orphaned ? "orphaned: " : "") + share.note},
              share.orphaned ? Colour::kYellow : Colour::kPlain);
  }
  Print("\n");
  table.Print();
  if (shares.size() > kRowsShown) Print(fmt::format("and {} more\n", shares.size() - kRowsShown));
}

void PrintUsage(const Usage& usage) {
  const FreeSpace& space = usage.space;
  Print(fmt::format(
      "/dev/shm: {} of {} used, {}\ntracked {}, untracked {}, unnamed or tracker state {}\n",
      HumanBytes(space.used()), HumanBytes(space.size),
      Coloured(HumanBytes(space.free) + " free",
               space.free < space.size / 10 ? Colour::kRed : Colour::kPlain),
      HumanBytes(usage.tracked.allocated), HumanBytes(usage.untracked.allocated),
      HumanBytes(usage.unexplained)));
  if (usage.neighbours.objects > 0) {
    Print(fmt::format("tracked in other containers {}\n", HumanBytes(usage.neighbours.allocated)));
  }
  uint64_t scale = 1;
  for (const auto* shares : {&usage.jobs, &usage.commands, &usage.strays}) {
    for (const Share& share : *shares) scale = std::max({scale, share.bytes, share.allocated});
  }
  PrintShares(usage.jobs, {"JOB"}, "COMMAND", static_cast<double>(scale));
  PrintShares(usage.commands, {"COMMAND", Column::kShrinks}, "", static_cast<double>(scale));
  PrintShares(usage.strays, {"UNTRACKED", Column::kShrinks}, "", static_cast<double>(scale));

  const bool job_leads =
      !usage.jobs.empty() && usage.jobs[0].allocated >= usage.untracked.allocated;
  if (!job_leads && usage.strays.empty()) return;
  const Share& culprit = job_leads ? usage.jobs[0] : usage.strays[0];
  Print(fmt::format("\nNext: shmwarden why {}\n", ShellWord(culprit.largest)));
}

Result<int> ShowUsage(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  auto resources = remote->Resources();
  const auto jobs = remote->Jobs();
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(jobs);
  (arguments.Has("--json") ? PrintUsageAsJson : PrintUsage)(Measure(std::move(*resources), *jobs));
  return kSuccess;
}

}  // namespace

Command DuCommand() {
  return {"du",
          "Show who fills /dev/shm",
          "It adds up what is tracked by job and by command, and lists what is not. A segment "
          "takes no room until it is written to, so USED can be less than SIZE.",
          {JsonOption()},
          ShowUsage};
}

}  // namespace shmwarden
