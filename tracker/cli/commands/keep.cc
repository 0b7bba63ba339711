#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/shm_directory.h"
#include "common/sys/tree.h"
#include "libclient/objects/stage_files.h"
#include "tracker/cli/command.h"
#include "tracker/cli/keep_note_writer.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/node/node_client.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

class Keeper {
 public:
  explicit Keeper(Remote remote) : remote_(std::move(remote)) {}

  Status Keep(const std::string& typed) {
    const Result<ObjectReport> report = ReportOn(remote_, typed);
    SHMWARDEN_TRY(report);
    const std::string what = Describe(report->object);
    if (!report->entry) return Error{kNotFound, what + " does not exist, so it cannot be kept"};
    if (const auto path = OpsOf(report->object.kind).PathOf(report->object.name))
      SHMWARDEN_TRY(KeepStagedCopiesAround(*path));
    if (report->is_in_other_scope)
      return Error{kForbidden, what + " is another container's; run `shmwarden keep` in that one"};
    SHMWARDEN_TRY(remote_.Ask({OrderToKeep(report->object, report->entry->identity)}));
    if (const Status lasts = MakeItLast(report->object); !lasts.ok())
      Complain(fmt::format("warning: {} may be kept only until it is renamed or replaced: {}", what,
                           lasts.error().message));
    return {};
  }

  void Finish() const {
    if (notes_ && notes_->ok()) (*notes_)->Prune();
  }

 private:
  // The node and `clean` also take what has no record, as an object has after a rename.
  Status MakeItLast(const ObjectName& object) {
    const std::string leaf = TopLeafOf(object.kind, object.name);
    if (leaf.empty()) return {};
    const bool is_node_silent = AskNode({NodeQuestion::kKeep, leaf}).Is(ETIMEDOUT);
    if (!notes_) notes_ = KeepNoteWriter::Open();
    SHMWARDEN_TRY(*notes_);
    SHMWARDEN_TRY((*notes_)->Write(leaf, PathOrName(object.kind, object.name)));
    return is_node_silent ? Error{kTimedOut, "`shmwarden node` does not answer"} : Status();
  }

  Remote remote_;
  std::optional<Result<KeepNoteWriter>> notes_;
};

// The other entries of /dev/shm to which the links in that directory lead, and those in them.
std::set<std::string> TargetsOfLinksIn(const std::string& path) {
  const auto resolve = [](const std::string& any) {
    return SpellThroughShm(RealPath(any).value_or(""));
  };
  const std::string start = resolve(path);
  const std::string own_leaf = TopLeafOf(Kind::kFile, start);
  std::set<std::string> targets;
  if (own_leaf.empty()) return targets;
  std::vector<std::string> unread{start};
  const auto add = [&](int parent, const std::string& name, const struct statx& facts) {
    if (!S_ISLNK(facts.stx_mode)) return true;
    const std::string leaf = TopLeafOf(Kind::kFile, resolve(Concat(ProcPath(parent), '/', name)));
    if (!leaf.empty() && leaf != own_leaf && targets.insert(PathInShm(leaf)).second)
      unread.push_back(PathInShm(leaf));
    return true;
  };
  while (!unread.empty()) {
    const std::string next = std::move(unread.back());
    unread.pop_back();
    WalkTree(AT_FDCWD, next, false, add);
  }
  return targets;
}

// A bare name may also be that of a file here, and a link is of no use without what it leads to.
std::vector<std::string> OtherMeaningsOf(const std::string& typed) {
  std::vector<std::string> paths;
  const bool is_bare = typed.find('/') == std::string::npos;
  if (is_bare && Exists(typed)) paths.push_back("./" + typed);
  std::vector<std::string> places{typed};
  if (is_bare) places.push_back(PathInShm(typed));
  for (const std::string& path : places) {
    if (const auto target = ReadLink(path) ? RealPath(path) : std::nullopt)
      paths.push_back(*target);
    std::ranges::copy(TargetsOfLinksIn(path), std::back_inserter(paths));
  }
  return paths;
}

Result<int> Keep(const Arguments& arguments) {
  if (!arguments.Has("NAME")) return Error{kBadRequest, "keep needs a NAME"};
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  Keeper keeper(std::move(*remote));
  int status = kSuccess;
  for (const std::string& name : arguments.All("NAME")) {
    for (const std::string& other : OtherMeaningsOf(name)) (void)keeper.Keep(other);
    const Status kept = keeper.Keep(name);
    if (kept.ok()) continue;
    Complain(kept.error().message);
    status = kFailure;
  }
  keeper.Finish();
  return status;
}

}  // namespace

Command KeepCommand() {
  return {
      "keep",
      "Let existing objects outlive their owners and their runs",
      "It outranks every rule. Such an object stays until you remove it, or a program registers "
      "it again. Until the next boot, `clean --all-users` and the node also spare whatever takes "
      "its name in /dev/shm. In a job script: shmwarden keep /dev/shm/checkpoint",
      {{"NAME", "", "As for why", Option::kMany}},
      Keep};
}

}  // namespace shmwarden
