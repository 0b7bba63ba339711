#include "tracker/cli/clean_plan.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "common/sys/process.h"
#include "common/sys/tree.h"
#include "tracker/cli/keep_rules.h"
#include "tracker/cli/kept_entries.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/core/rules.h"
#include "tracker/machine/listing.h"
#include "tracker/machine/sysv_table.h"
#include "tracker/node/node_client.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

// tar and `cp -p` give a new file an old time of change, so reads count too.
SystemTime LastUseOf(const ShmEntry& entry, bool counts_birth) {
  SystemTime last = entry.changed;
  const auto add = [&](int, const std::string&, const struct statx& facts) {
    if (S_ISREG(facts.stx_mode)) last = std::max(last, ToSystemTime(facts.stx_atime));
    if (counts_birth) last = std::max({last, BirthOf(facts), ToSystemTime(facts.stx_ctime)});
    return true;
  };
  const std::string path = OpsOf(entry.kind).PathOf(entry.name).value_or("");
  if (const auto facts = path.empty() ? std::nullopt : StatAt(AT_FDCWD, path.c_str()))
    add(AT_FDCWD, path, *facts);
  if (entry.kind == Kind::kDir) WalkTree(AT_FDCWD, path, false, add);
  return last;
}

bool IsByOwnGlob(const CleanRequest& request) {
  return !request.globs.empty() && !request.is_for_all_users;
}

class CleanPlanner {
 public:
  CleanPlanner(const CleanRequest& request, KeepRules keep_rules, KeptEntries kept)
      : request_(request), keep_rules_(std::move(keep_rules)), kept_(std::move(kept)) {}

  // What a live program or job has closed, it may well open again. A user's own glob says that it
  // will not.
  Status AddLiveMakers() {
    if (IsByOwnGlob(request_)) return {};
    const Result<NodeAnswer> node = AskNode({NodeQuestion::kAllNames});
    if (node.Is(ENOENT)) return {};
    if (!node.ok() || !node->is_whole) {
      return Error{kUnavailable,
                   "`shmwarden node` has not answered in full, so what running jobs have made "
                   "cannot be told; try again, or stop it"};
    }
    for (const MakerView& view : node->makers) {
      const bool is_wanted =
          view.maker.uid == geteuid() &&
          (view.job_goes_on || (node->shares_our_pids && !HasEnded(view.maker.key)));
      if (is_wanted) of_live_makers_.insert(view.names.begin(), view.names.end());
    }
    return {};
  }

  // Only our own tracker's can be taken, since that is the one that will be asked.
  void AddRecords(const std::vector<ResourceView>& rows, bool are_own) {
    for (const ResourceView& row : rows) {
      on_record_.insert(row.kind == Kind::kSysvShm ? "/" + row.name
                                                   : TopLeafOf(row.kind, row.name));
      const bool is_wanted = IsNamed(row.kind, row.name) ||
                             (request_.globs.empty() && IsMerelyLeft(row) && !row.saved);
      if (!are_own || !MayClean(row)) {
        if (is_wanted) Spare(SpareReason::kOwned, row.name, row.bytes);
      } else if (request_.is_for_all_users && !IsMerelyLeft(row)) {
        if (is_wanted || request_.globs.empty())
          Spare(row.state != state::kOwned ? SpareReason::kKept : SpareReason::kOwned, row.name,
                row.bytes);
      } else if (!is_wanted) {
        SpareForItsName(row.name, row.bytes);
      } else {
        Consider(Examine(row.kind, row.name, row.fate != Fate::kNone),
                 fmt::format("{} by process {}, which has ended",
                             row.state == state::kKept ? "kept" : "left", row.owner.pid));
      }
    }
  }

  void AddUntracked() {
    const std::string own_state = StatePlace::OfThisProcess().FindRoot();
    for (const Listing::Entry& entry : ListVolume(OpenShm()).entries) {
      const std::string path = PathInShm(entry.leaf);
      if (entry.is_part || IsNamedAsState(entry.leaf) || IsAtOrAbove(path, own_state) ||
          on_record_.contains(entry.leaf))
        continue;
      const ObjectName object =
          S_ISDIR(entry.mode) ? ObjectName{Kind::kDir, path} : NameOfPath(path);
      if (entry.uid != geteuid()) {
        if (request_.globs.empty() || IsNamed(object.kind, object.name))
          SpareAsAnothers(object.name, entry.bytes);
      } else if (!IsNamed(object.kind, object.name)) {
        SpareForItsName(object.name, entry.bytes);
      } else {
        Consider(Examine(path), "no owner, and open nowhere");
      }
    }
  }

  void AddSysvSegments() {
    for (const SysvSegment& segment : ListSysvSegments()) {
      const bool is_on_record = on_record_.contains("/" + segment.name) ||
                                on_record_.contains(fmt::format("/id:{}", segment.id));
      if (is_on_record || segment.is_removed || !IsNamed(segment)) continue;
      if (segment.uid != geteuid()) {
        SpareAsAnothers(segment.name, segment.bytes);
      } else if (segment.attachments > 0) {
        Spare(SpareReason::kInUse, segment.name, segment.bytes);
      } else if (const std::optional<SpareReason> reason = FindLiveUserOf(segment)) {
        Spare(*reason, segment.name, segment.bytes);
      } else if (std::optional<ShmEntry> entry =
                     Examine(Kind::kSysvShm, fmt::format("id:{}", segment.id))) {
        entry->name = segment.name;
        entry->changed = segment.last_used;
        Consider(std::move(entry),
                 fmt::format("attached nowhere, and process {} that made it has ended",
                             segment.creator));
      }
    }
  }

  CleanPlan Finish() { return std::move(plan_); }

 private:
  bool IsNamed(Kind kind, const std::string& name) const {
    return request_.globs.empty() ? IsInShm(kind, name) && !LabelOf(kind, name).empty()
                                  : MatchesAny(kind, name, request_.globs);
  }

  // Who writes '*' means the names in /dev/shm.
  bool IsNamed(const SysvSegment& segment) const {
    return request_.globs.empty() ||
           std::ranges::any_of(request_.globs, [&](const std::string& glob) {
             return (glob.starts_with("0x") || glob.starts_with("id:")) &&
                    (MatchesAny(Kind::kSysvShm, segment.name, {glob}) ||
                     MatchesAny(Kind::kSysvShm, fmt::format("id:{}", segment.id), {glob}));
           });
  }

  // A process that has attached and detached before may well do so again.
  static std::optional<SpareReason> FindLiveUserOf(const SysvSegment& segment) {
    const Result<ProcessFacts> creator = segment.LookAtCreator();
    if (!creator.Is(ESRCH)) return creator.ok() ? SpareReason::kOwned : SpareReason::kMayBeInUse;
    if (segment.was_attached && !LookAtProcess(segment.last_user).Is(ESRCH))
      return SpareReason::kMayBeInUse;
    return std::nullopt;
  }

  // The tracker is given the entry's identity, so it removes only the object that was judged here.
  void Consider(std::optional<ShmEntry> entry, std::string why) {
    if (!entry || entry->uid != geteuid()) return;
    if (of_live_makers_.contains(TopLeafOf(entry->kind, entry->name)))
      return Spare(SpareReason::kOwned, entry->name, entry->bytes);
    // Only one who names their own file has surely looked at what it is.
    const bool is_chosen = IsByOwnGlob(request_) || !LabelOf(entry->kind, entry->name).empty();
    const bool heeds_keeps = !is_chosen || request_.is_for_all_users;
    if (heeds_keeps &&
        (kept_.Cover(TopLeafOf(entry->kind, entry->name)) || keep_rules_.Cover(*entry)))
      return Spare(SpareReason::kKept, entry->name, entry->bytes);
    if (LastUseOf(*entry, /*counts_birth=*/!is_chosen) > request_.newest)
      return Spare(SpareReason::kTooYoung, entry->name, entry->bytes);
    const Use use = OpsOf(entry->kind).ProbeUse(entry->name);
    if (use != Use::kUnused)
      return Spare(use == Use::kInUse ? SpareReason::kInUse : SpareReason::kMayBeInUse, entry->name,
                   entry->bytes);
    plan_.leftovers.push_back({std::move(*entry), std::move(why)});
  }

  void Spare(SpareReason reason, const std::string& name, uint64_t bytes) {
    plan_.spared[reason].Add({1, bytes, bytes, name});
  }

  void SpareForItsName(const std::string& name, uint64_t bytes) {
    if (request_.globs.empty()) Spare(SpareReason::kOtherName, name, bytes);
  }

  void SpareAsAnothers(const std::string& name, uint64_t bytes) {
    if (!request_.is_for_all_users) Spare(SpareReason::kOtherUsers, name, bytes);
  }

  const CleanRequest& request_;
  const KeepRules keep_rules_;
  const KeptEntries kept_;
  CleanPlan plan_;
  std::unordered_set<std::string> of_live_makers_;
  // Entries of /dev/shm, and after a slash, which those never have, System V segments.
  std::unordered_set<std::string> on_record_;
};

}  // namespace

void SparedObjects::Add(const SparedObjects& more) {
  if (count == 0 || more.largest_bytes > largest_bytes)
    std::tie(largest_bytes, largest) = std::pair(more.largest_bytes, more.largest);
  count += more.count;
  bytes += more.bytes;
}

Result<CleanPlan> MakeCleanPlan(Remote& remote, const CleanRequest& request) {
  const Result<std::vector<ResourceView>> tracked = remote.Resources();
  SHMWARDEN_TRY(tracked);
  const Neighbours neighbours = AskNeighbours({.in_every_root = request.is_for_all_users});
  SHMWARDEN_TRY(CheckComplete(neighbours));
  Result<KeptEntries> kept =
      IsByOwnGlob(request) ? KeptEntries() : KeptEntries::Read(neighbours.other_roots);
  SHMWARDEN_TRY(kept);
  CleanPlanner planner(request, KeepRules::Read(), std::move(*kept));
  SHMWARDEN_TRY(planner.AddLiveMakers());
  planner.AddRecords(*tracked, /*are_own=*/true);
  planner.AddRecords(neighbours.siblings, /*are_own=*/false);
  planner.AddRecords(neighbours.in_containers, /*are_own=*/false);
  planner.AddUntracked();
  planner.AddSysvSegments();
  return planner.Finish();
}

Status CarryOutCleanPlan(Remote& remote, const CleanRequest& request, CleanPlan& plan) {
  size_t done = 0;
  {
    Progress progress;
    for (Leftover& leftover : plan.leftovers) {
      progress.Show(fmt::format("removing {} of {}", ++done, plan.leftovers.size()));
      const Result<Reply> reply = remote.Ask({op::Clean{{leftover.entry.kind, leftover.entry.name},
                                                        leftover.entry.identity,
                                                        request.is_for_all_users}});
      if (!reply.ok() && IsUnanswered(reply.error())) return reply.error();
      leftover.removed = reply.ok() && reply->gone;
      if (!leftover.removed)
        leftover.why = reply.ok() ? "gone already" : "left: " + reply.error().message;
      plan.refused += reply.ok() ? 0 : 1;
    }
  }
  return remote.Sweep();
}

}  // namespace shmwarden
