#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "common/sys/process.h"
#include "tracker/cli/command.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

constexpr size_t kUsersNamed = 10;

std::string CleanHint(const ObjectReport& report) {
  const std::string name = PathOrName(report.object.kind, report.object.name);
  const bool young = report.entry && SystemNow() - report.entry->changed < 1h;
  return fmt::format("shmwarden clean {}--yes {}", young ? "--older-than 0 " : "", ShellWord(name));
}

std::string WhyItStays(const ObjectReport& report) {
  if (!report.resource || report.resource->owner.pid == 0) return "it has no owner on record";
  const ResourceView& resource = *report.resource;
  if (resource.doubt == NameOf(Doubt::kOwnerOutOfSight))
    return Printable(resource.reason) + "; if that container has gone, remove it by hand";
  if (!resource.reason.empty()) return Printable(resource.reason);
  if (resource.fate == Fate::kLeft) return "no rule reclaims it; see `shmwarden rules`";
  return resource.fate == Fate::kKept ? "it was asked to stay" : "its owner let it stay";
}

std::string WhenItGoes(const ObjectReport& report) {
  const bool owned = report.resource && report.resource->owner.pid != 0;
  if (owned && report.resource->fate == Fate::kAtNextCreate)
    return "to the next program under `shmwarden run` that creates it, once its maker has ended";
  if (!owned || report.resource->state == state::kKept || Stays(report.resource->fate)) {
    const std::string why = "never by itself: " + WhyItStays(report);
    const bool removable =
        report.users.empty() && report.entry && report.entry->uid == geteuid() &&
        (owned ? MayClean(*report.resource) : IsInShm(report.object.kind, report.object.name));
    return removable ? fmt::format("{}\n  to remove   {}", why, CleanHint(report)) : why;
  }
  const ResourceView& resource = *report.resource;
  if (resource.state == state::kDue) return "now";
  if (!resource.reason.empty()) return "not while " + Printable(resource.reason);
  if (resource.lifetime == Lifetime::kLastUser)
    return "when its owner and every attacher have gone";
  if (resource.lifetime == Lifetime::kCreator)
    return fmt::format("when process {} ends", resource.owner.pid);
  if (!resource.orphaned &&
      (resource.fate == Fate::kWithRun || resource.fate == Fate::kWithRunOrKill))
    return "when the last process of its run ends";
  const std::string job = JobText(resource.job);
  if (!resource.orphaned) {
    const char* sooner = resource.owner.alive || resource.fate != Fate::kNone
                             ? ""
                             : "\n  sooner      with `shmwarden run --lifetime "
                               "creator`, what a worker makes goes when it exits";
    return fmt::format("when the last process of job {} ends{}", job, sooner);
  }
  return fmt::format("when the orphaned workers of job {} end\n  to end them shmwarden reap {}",
                     job, job);
}

void PrintText(const ObjectReport& report) {
  const auto line = [](std::string label, const std::string& text) {
    label.resize(12, ' ');
    Print(fmt::format("  {}{}\n", label, text));
  };
  const auto made_by = [&](int32_t pid, const std::string& command, const std::string& origin) {
    line("made by", DescribeProcess(pid, command) +
                        (report.in_other_container ? " of another container" : ""));
    if (!origin.empty()) line("at", Printable(origin));
  };
  const std::string title =
      Coloured(Describe(report.object.kind, report.object.name), Colour::kBold);
  if (!report.entry && !report.resource) {
    const HistoryRow& removal = *report.last_removal;
    Print(fmt::format("{}: {}, reclaimed {} ago\n", title, HumanBytes(removal.bytes),
                      HumanDuration(SystemNow() - removal.time)));
    if (removal.owner_pid != 0) made_by(removal.owner_pid, removal.owner_command, removal.origin);
    line("went", fmt::format("at {}: {}", LocalTime(removal.time),
                             DescribeCause(removal.cause, removal.cause_pid)));
    return;
  }
  const ShmEntry entry = report.entry.value_or(ShmEntry{});
  Print(fmt::format("{}: {}, {}, {} old\n", title, HumanBytes(entry.bytes),
                    report.resource ? report.resource->state : "untracked",
                    HumanDuration(SystemNow() - (report.resource ? report.resource->registered
                                                                 : entry.changed))));
  if (report.resource && report.resource->owner.pid != 0) {
    made_by(report.resource->owner.pid, report.resource->owner.command, report.resource->origin);
  } else {
    line("made by", fmt::format("an unknown process of uid {}", entry.uid));
  }
  if (const std::string_view label = LabelOf(report.object.kind, report.object.name);
      !label.empty())
    line("known as", std::string(label));
  if (report.resource && !report.resource->attachers.empty()) {
    std::vector<std::string> pids;
    for (const int32_t pid : report.resource->attachers) pids.push_back(fmt::to_string(pid));
    line("attachers", Join(pids, ", "));
  }
  for (size_t index = 0; index < std::min(report.users.size(), kUsersNamed); ++index) {
    const User& user = report.users[index];
    line(user.mapped ? "mapped by" : "open in",
         DescribeProcess(user.process.pid, CommandOf(user.process.pid)));
  }
  if (report.users.size() > kUsersNamed)
    line("", fmt::format("and {} more", report.users.size() - kUsersNamed));
  if (report.users.empty() && OpsOf(report.object.kind).PathOf(report.object.name))
    line("open in", "no process that you can see");
  line("goes", WhenItGoes(report));
}

void Write(JsonWriter& json, const ObjectReport& report) {
  json.Open('{').Field("kind", NameOf(report.object.kind)).Name(report.object.name);
  json.Field("exists", report.entry.has_value())
      .Field("bytes", report.entry.value_or(ShmEntry{}).bytes);
  json.Field("other_container", report.in_other_container);
  report.resource ? Write(json.Key("resource"), *report.resource) : (void)json.Null("resource");
  report.last_removal ? Write(json.Key("last_removal"), *report.last_removal)
                      : (void)json.Null("last_removal");
  json.Key("users").Open('[');
  for (const User& user : report.users) {
    json.Open('{').Field("pid", user.process.pid).Field("command", CommandOf(user.process.pid));
    json.Field("open", user.open).Field("mapped", user.mapped).Close('}');
  }
  json.Close(']').Close('}');
}

Result<int> Explain(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const Result<ObjectReport> report = ReportOn(*remote, arguments.Get("NAME"));
  SHMWARDEN_TRY(report);
  if (!arguments.Has("--json")) {
    PrintText(*report);
    return kSuccess;
  }
  std::string text;
  JsonWriter json(text);
  Write(json, *report);
  Print(text + '\n');
  return kSuccess;
}

}  // namespace

Command WhyCommand() {
  return {"why",
          "Explain one object: who made it, who uses it, when it goes",
          "For one that has been reclaimed, it says when, and whose end caused that.",
          {JsonOption(),
           {"NAME", "", "frames, /frames, /dev/shm/frames, a path or a System V key",
            Option::kRequired}},
          Explain};
}

}  // namespace shmwarden
