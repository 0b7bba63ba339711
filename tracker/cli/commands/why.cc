#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "tracker/cli/command.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/outlook.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/records.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

constexpr size_t kUsersNamed = 10;

// Nothing if the text is empty.
void PrintLine(std::string label, const std::string& text) {
  label.resize(12, ' ');
  if (!text.empty()) Print(fmt::format("  {}{}\n", label, text));
}

void PrintWhere(const Placement& placement, const std::string& unit) {
  const std::string placed = Describe(placement);
  PrintLine("in", placed + (placed.empty() || unit.empty() ? "" : ", ") + Printable(unit));
}

void PrintMaker(const ObjectReport& report) {
  if (report.resource && report.resource->owner.pid != 0 &&
      !report.resource->is_kept_by_command()) {
    const ProcessView& owner = report.resource->owner;
    PrintLine("made by", DescribeProcess(owner.pid, owner.command) +
                             (report.is_in_container ? " of another container" : ""));
    PrintLine("at", Printable(report.resource->origin));
    PrintWhere(owner.placement.known() || !report.maker ? owner.placement : report.maker->placement,
               report.maker ? report.maker->unit : "");
  } else if (report.maker) {
    const bool is_elsewhere =
        report.lock && !report.lock->is_in_sight && report.lock->state != LockHolder::kDead;
    PrintLine("made by", DescribeProcess(report.maker->key.pid, report.maker->command) +
                             (is_elsewhere ? fmt::format(" on {}, out of sight from here",
                                                         Printable(report.lock->stamp->host))
                              : report.is_maker_outside     ? ", as the host numbers it"
                              : report.maker_lives == false ? ", which has ended"
                                                            : ""));
    PrintWhere(report.maker->placement, report.maker->unit);
  } else {
    PrintLine("made by", fmt::format("an unknown process of uid {}", report.uid));
  }
}

void PrintUsers(const ObjectReport& report) {
  const auto pids = [](const std::vector<int32_t>& numbers) {
    std::vector<std::string> words;
    for (const int32_t pid : numbers) words.push_back(fmt::to_string(pid));
    return Join(words, ", ");
  };
  if (report.resource) PrintLine("attachers", pids(report.resource->attachers));
  if (report.lock && report.lock->state == LockHolder::kAlive)
    PrintLine("held by",
              DescribeProcess(report.lock->stamp->process.pid, report.lock->stamp->command));
  if (!report.lockers.empty()) PrintLine("locked by", "process " + pids(report.lockers));
  for (size_t index = 0; index < std::min(report.users.size(), kUsersNamed); ++index) {
    const ObjectUser& user = report.users[index];
    PrintLine(!report.entry ? "held by"
              : user.mapped ? "mapped by"
                            : "open in",
              DescribeProcess(user.process.key.pid, user.process.command));
  }
  if (report.users.size() > kUsersNamed)
    PrintLine("", fmt::format("and {} more", report.users.size() - kUsersNamed));
  if (report.users.empty() && report.entry && HasPath(report.object.kind))
    PrintLine("open in", "no process that you can see");
}

void PrintRemoval(const HistoryRow& removal) {
  if (removal.owner_pid != 0)
    PrintLine("made by", DescribeProcess(removal.owner_pid, removal.owner_command));
  PrintLine("at", Printable(removal.origin));
  PrintWhere(removal.placement, "");
  PrintLine("went", fmt::format("at {}: {}", LocalTime(removal.time),
                                DescribeCause(removal.cause, removal.cause_pid)));
}

void PrintText(const ObjectReport& report) {
  const std::string title =
      Coloured(Describe(report.object.kind, report.object.name), Colour::kBold);
  const std::string user = report.uid != geteuid() ? Printable(NameOfUser(report.uid)) : "";
  if (!report.entry && !report.resource) {
    const std::optional<HistoryRow>& removal = report.last_removal;
    Print(removal ? fmt::format("{}: {}, reclaimed {} ago\n", title, HumanBytes(removal->bytes),
                                HumanDuration(SystemNow() - removal->time))
                  : fmt::format("{}: {}, unlinked\n", title,
                                HumanBytes(report.unlinked_bytes.value_or(0))));
    PrintLine("user", user);
    if (removal) PrintRemoval(*removal);
    PrintUsers(report);
    if (report.unlinked_bytes)
      PrintLine("goes", "its memory comes back when the last of those lets go, or ends");
    return;
  }
  const ShmEntry entry = report.entry.value_or(ShmEntry{});
  const SystemTime since = report.resource                 ? report.resource->registered
                           : entry.changed != SystemTime() ? entry.changed
                                                           : entry.born;
  Print(fmt::format("{}: {}, {}, {} old\n", title, HumanBytes(entry.bytes),
                    report.resource          ? Printable(report.resource->shown_state())
                    : report.unasked.empty() ? "untracked"
                                             : "tracked or not",
                    HumanDuration(SystemNow() - since)));
  PrintLine("user", user);
  PrintMaker(report);
  PrintLine("known as", std::string(LabelOf(report.object.kind, report.object.name)));
  PrintUsers(report);
  const Outlook outlook = OutlookFor(report);
  PrintLine("goes", outlook.goes);
  PrintLine(outlook.label, outlook.advice);
}

void Write(JsonWriter& json, const ObjectReport& report) {
  json.Open('{').Field("kind", NameOf(report.object.kind)).Name(report.object.name);
  json.Field("exists", report.entry.has_value())
      .Field("bytes", report.entry.value_or(ShmEntry{}).bytes);
  json.Field("uid", report.uid).Field("other_container", report.is_in_container);
  if (report.unlinked_bytes) json.Field("unlinked_bytes", *report.unlinked_bytes);
  report.resource ? Write(json.Key("resource"), *report.resource) : (void)json.Null("resource");
  report.last_removal ? Write(json.Key("last_removal"), *report.last_removal)
                      : (void)json.Null("last_removal");
  if (report.maker) {
    WriteFields(json.Key("maker").Open('{'), *report.maker);
    (report.maker_lives ? json.Field("alive", *report.maker_lives) : json.Null("alive")).Close('}');
  } else {
    json.Null("maker");
  }
  json.TextOrNull("goes", report.entry || report.resource ? OutlookFor(report).goes : "");
  WritePids(json, "lockers", report.lockers);
  json.Key("users").Open('[');
  for (const ObjectUser& user : report.users) {
    json.Open('{').Field("pid", user.process.key.pid).Field("command", user.process.command);
    json.Field("open", user.open).Field("mapped", user.mapped).Close('}');
  }
  json.Close(']').Close('}');
}

Result<int> Explain(const Arguments& arguments) {
  SHMWARDEN_TRY(WantsAllUsers(arguments));
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const Result<ObjectReport> report = ReportInFull(*remote, arguments.Get("NAME"));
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
          "For one that has been reclaimed, it says when, and whose end caused that. Root sees all "
          "users' records.",
          {JsonOption(),
           ImpliedAllUsersOption(),
           {"NAME", "", "frames, /frames, /dev/shm/frames, a path or a System V key",
            Option::kRequired}},
          Explain};
}

}  // namespace shmwarden
