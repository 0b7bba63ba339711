#include <unistd.h>

#include <algorithm>

#include "libclient/posix/clock.h"
#include "libclient/posix/process.h"
#include "schema/names.h"
#include "schema/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/story.h"
#include "tracker/cli/terminal.h"
#include "tracker/cli/values.h"

namespace shmwarden {
namespace {

constexpr size_t kUsersNamed = 10;

std::string CleanHint(const Story& story) {
  const std::string name =
      IsSysv(story.object.kind) ? story.object.name : PathOf(story.object.kind, story.object.name);
  const bool young = story.entry && WallTime() - story.entry->changed < 3600 * kSecond;
  return Concat("shmwarden clean ", young ? "--older-than 0 " : "", "--yes ", ShellWord(name));
}

std::string Fate(const Story& story) {
  const bool owned = story.resource && story.resource->owner.pid != 0;
  if (!owned || story.resource->state == "kept") {
    const std::string why = owned ? "never by itself: its owner let it stay"
                                  : "never by itself: it has no owner on record";
    const bool removable =
        story.users.empty() && story.entry && story.entry->uid == geteuid() &&
        (owned ? !story.resource->owner.alive : IsInShm(story.object.kind, story.object.name));
    return removable ? Concat(why, "\n  to remove   ", CleanHint(story)) : why;
  }
  const ResourceView& resource = *story.resource;
  if (resource.state == "due") return "now";
  if (resource.lifetime == Lifetime::kLastUser)
    return "when its owner and every attacher have gone";
  if (resource.lifetime == Lifetime::kCreator)
    return Concat("when process ", resource.owner.pid, " ends");
  const std::string job = JobText(resource.job);
  if (!resource.orphaned) return Concat("when the last process of job ", job, " ends");
  return Concat("when the orphaned workers of job ", job, " end\n  to end them shmwarden reap ",
                job);
}

void PrintText(const Story& story) {
  const auto line = [](std::string label, const std::string& text) {
    label.resize(12, ' ');
    Print(Concat("  ", label, text, '\n'));
  };
  const auto made_by = [&](int32_t pid, const std::string& command, const std::string& origin) {
    line("made by",
         DescribeProcess(pid, command) + (story.in_other_container ? " of another container" : ""));
    if (!origin.empty()) line("at", Printable(origin));
  };
  const std::string title = Coloured(Describe(story.object.kind, story.object.name), Colour::kBold);
  if (!story.entry && !story.resource) {
    const HistoryRow& removal = *story.last_removal;
    Print(Concat(title, ": ", HumanBytes(removal.bytes), ", reclaimed ",
                 HumanDuration(WallTime() - removal.time), " ago\n"));
    if (removal.owner_pid != 0) made_by(removal.owner_pid, removal.owner_command, removal.origin);
    line("went", Concat("at ", LocalTime(removal.time), ": ",
                        DescribeCause(removal.cause, removal.cause_pid)));
    return;
  }
  const ShmEntry entry = story.entry.value_or(ShmEntry{});
  Print(Concat(
      title, ": ", HumanBytes(entry.bytes), ", ",
      story.resource ? story.resource->state : "untracked", ", ",
      HumanDuration(WallTime() - (story.resource ? story.resource->registered : entry.changed)),
      " old\n"));
  if (story.resource && story.resource->owner.pid != 0) {
    made_by(story.resource->owner.pid, story.resource->owner.command, story.resource->origin);
  } else {
    line("made by", Concat("an unknown process of uid ", entry.uid));
  }
  if (story.resource && !story.resource->attachers.empty()) {
    std::vector<std::string> pids;
    for (const int32_t pid : story.resource->attachers) pids.push_back(Concat(pid));
    line("attachers", Join(pids, ", "));
  }
  for (size_t index = 0; index < std::min(story.users.size(), kUsersNamed); ++index) {
    const User& user = story.users[index];
    line(user.mapped ? "mapped by" : "open in",
         DescribeProcess(user.process.pid, CommandOf(user.process.pid)));
  }
  if (story.users.size() > kUsersNamed)
    line("", Concat("and ", story.users.size() - kUsersNamed, " more"));
  if (story.users.empty() && !IsSysv(story.object.kind))
    line("open in", "no process that you can see");
  line("goes", Fate(story));
}

void Write(JsonWriter& json, const Story& story) {
  json.Open('{').Field("kind", NameOf(story.object.kind)).Name(story.object.name);
  json.Field("exists", story.entry.has_value())
      .Field("bytes", story.entry.value_or(ShmEntry{}).bytes);
  json.Field("other_container", story.in_other_container);
  story.resource ? Write(json.Key("resource"), *story.resource) : (void)json.Null("resource");
  story.last_removal ? Write(json.Key("last_removal"), *story.last_removal)
                     : (void)json.Null("last_removal");
  json.Key("users").Open('[');
  for (const User& user : story.users) {
    json.Open('{').Field("pid", user.process.pid).Field("command", CommandOf(user.process.pid));
    json.Field("open", user.open).Field("mapped", user.mapped).Close('}');
  }
  json.Close(']').Close('}');
}

Result<int> Explain(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const Result<Story> story = FindStory(*remote, arguments.Get("NAME"));
  SHMWARDEN_TRY(story);
  if (!arguments.Has("--json")) {
    PrintText(*story);
    return kSuccess;
  }
  std::string text;
  JsonWriter json(text);
  Write(json, *story);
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
