// Removes what `shmwarden node` has found to be of ended jobs, unless the user's own records, or a
// last look at the object, speak against it.
#include <unistd.h>

#include <cstdio>
#include <map>

#include "common/base/text.h"
#include "common/sys/file_facts.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "common/sys/tree.h"
#include "tracker/cli/keep_rules.h"
#include "tracker/cli/kept_entries.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"
#include "tracker/cli/tasks/tasks.h"
#include "tracker/core/rules.h"
#include "tracker/node/messages.h"
#include "tracker/node/rescan.h"
#include "tracker/usage/shm_names.h"
#include "tracker/usage/user_records.h"

namespace shmwarden {
namespace {

// A file's birth is stamped by a coarse clock, and a process's start is cut to a tick.
constexpr uint64_t kTicksOfDoubt = 2;
constexpr const char* kIsKept = "its user keeps it, or something in it";

// By entry of /dev/shm: what the user's records have against its removal.
struct Objections {
  std::map<std::string, ReclaimOutcome> on_record;
  KeptEntries kept;

  std::optional<ReclaimOutcome> To(const std::string& leaf) const {
    if (kept.Cover(leaf)) return ReclaimOutcome{.verdict = ReclaimOutcome::kNever, .why = kIsKept};
    const auto found = on_record.find(leaf);
    return found != on_record.end() ? std::optional(found->second) : std::nullopt;
  }
};

void AddObjections(Objections& objections, const std::vector<ResourceView>& rows) {
  for (const ResourceView& row : rows) {
    if (IsMerelyLeft(row)) continue;
    const bool is_final =
        row.state == state::kKept || (row.state == state::kLeft && row.fate != Fate::kLeft);
    ForEachName(row, [&](const std::string& name) {
      ReclaimOutcome& objection = objections.on_record[TopLeafOf(row.kind, name)];
      if (objection.verdict == ReclaimOutcome::kNever) return;
      objection.verdict = is_final ? ReclaimOutcome::kNever : ReclaimOutcome::kLater;
      objection.why = is_final ? kIsKept : "its user's tracker has an owner for it";
    });
  }
}

Result<Objections> GatherObjections(Remote& remote) {
  // The tracker may have been killed with the job, or that job may have been a container.
  SHMWARDEN_TRY(remote.Sweep());
  const auto resources = remote.Resources({}, /*brief=*/true);
  SHMWARDEN_TRY(resources);
  const Neighbours neighbours = AskNeighbours({.list = {.brief = true}, .in_every_root = true});
  SHMWARDEN_TRY(CheckComplete(neighbours));
  Result<KeptEntries> kept = KeptEntries::Read(neighbours.other_roots);
  SHMWARDEN_TRY(kept);
  Objections objections{.kept = std::move(*kept)};
  for (const auto* rows : {&*resources, &neighbours.siblings, &neighbours.in_containers})
    AddObjections(objections, *rows);
  return objections;
}

// The kernel reports a link to it as a create.
bool HoldsOlderFile(const ShmEntry& directory) {
  return !WalkTree(AT_FDCWD, directory.name, false,
                   [&](int, const std::string&, const struct statx& facts) {
                     return FirstTraceOf(facts) >= directory.first_trace;
                   });
}

std::optional<ReclaimOutcome> ObjectionTo(const ReclaimOrder& order, const ShmEntry& entry,
                                          const KeepRules& rules) {
  const auto because = [](ReclaimOutcome::Verdict verdict, const char* why) {
    return ReclaimOutcome{.verdict = verdict, .why = why};
  };
  if (entry.uid != geteuid())
    return because(ReclaimOutcome::kNever, "it has been given to another user");
  if (TicksAt(entry.first_trace) + kTicksOfDoubt < order.maker.key.start)
    return because(ReclaimOutcome::kNever, "it is older than the process that gave it this name");
  if (entry.kind == Kind::kDir && HoldsOlderFile(entry))
    return because(ReclaimOutcome::kNever,
                   "it holds something that is older than itself, or cannot be looked into");
  if (!rules.are_whole())
    return because(ReclaimOutcome::kLater, "its user's rule file has a fault");
  if (rules.Cover(entry))
    return because(ReclaimOutcome::kNever, "a rule keeps it, or something in it");
  if (!HasEnded(order.maker.key))
    return because(ReclaimOutcome::kInUse, "its maker lives on outside its cgroup");
  if (entry.kind == Kind::kDir && HasChangedSince(AT_FDCWD, entry.name, order.judged))
    return because(ReclaimOutcome::kLater, "it is changing");
  return std::nullopt;
}

Result<ReclaimOutcome> CarryOut(Remote& remote, const ReclaimOrder& order, const KeepRules& rules) {
  const std::optional<ShmEntry> entry = Examine(PathInShm(order.name), /*is_seen=*/true);
  if (!entry || entry->identity != order.identity)
    return ReclaimOutcome{.why = "it cannot be found"};
  if (const std::optional<ReclaimOutcome> objection = ObjectionTo(order, *entry, rules))
    return *objection;
  const op::Clean::Maker maker{order.maker.key.pid, order.maker.command, order.maker.placement};
  const Result<Reply> reply = remote.Ask(
      {op::Clean{{entry->kind, entry->name}, order.identity, /*spares_kept=*/true, maker}});
  if (reply.ok() && reply->gone)
    return ReclaimOutcome{.verdict = ReclaimOutcome::kRemoved, .bytes = entry->allocated};
  if (reply.ok()) return ReclaimOutcome{.why = "it cannot be found"};
  if (IsUnanswered(reply.error())) return reply.error();
  if (reply.Is(EBUSY))
    return ReclaimOutcome{.verdict = ReclaimOutcome::kInUse, .why = "it is in use"};
  return ReclaimOutcome{
      .verdict = reply.Is(EPERM) ? ReclaimOutcome::kNever : ReclaimOutcome::kLater,
      .why = reply.error().message};
}

}  // namespace

Status ReclaimTask(const TaskWords& /*words*/) {
  const std::string orders = ReadAll(STDIN_FILENO, SIZE_MAX).value_or("");
  Result<Remote> remote = Remote::Open(Remote::kBriefly);
  SHMWARDEN_TRY(remote);
  SayTrackerHasAnswered();
  const Result<Objections> objections = GatherObjections(*remote);
  SHMWARDEN_TRY(objections);
  const KeepRules rules = KeepRules::Read();
  for (const std::string_view line : Split(orders, '\n')) {
    const ReclaimOrder order = ReadReclaimOrder(line);
    if (order.name.empty()) continue;
    const auto objection = objections->To(order.name);
    Result<ReclaimOutcome> outcome = objection ? *objection : CarryOut(*remote, order, rules);
    SHMWARDEN_TRY(outcome);
    // The node will ask again in a second.
    if (outcome->verdict == ReclaimOutcome::kInUse) remote->LeaveRunning();
    outcome->name = order.name;
    Print(ToLine(*outcome));
  }
  (void)fflush(stdout);
  return remote->Sweep();
}

}  // namespace shmwarden
