#include <fmt/format.h>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "tracker/cli/command.h"
#include "tracker/cli/keep_notes.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/node/node_client.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

// The node and `clean` also take what has no record, as an object has after a rename.
Status MakeKeepLast(const ObjectName& object, const std::string& leaf) {
  const bool is_node_silent = AskNode({NodeQuestion::kKeep, leaf}).Is(ETIMEDOUT);
  const Result<OwnedDir> root = StatePlace::OfThisProcess().OpenRoot();
  SHMWARDEN_TRY(root);
  SHMWARDEN_TRY(WriteKeepNotes(*root, leaf, PathOrName(object.kind, object.name)));
  return is_node_silent ? Error{kTimedOut, "`shmwarden node` does not answer"} : Status();
}

Status KeepOne(Remote& remote, const std::string& typed) {
  const Result<ObjectReport> report = ReportOn(remote, typed);
  SHMWARDEN_TRY(report);
  const std::string what = Describe(report->object);
  if (!report->entry) return Error{kNotFound, what + " does not exist, so it cannot be kept"};
  if (report->is_in_other_scope)
    return Error{kForbidden, what + " is another container's; run `shmwarden keep` in that one"};
  SHMWARDEN_TRY(remote.Ask({OrderToKeep(report->object, report->entry->identity)}));
  const std::string leaf = TopLeafOf(report->object.kind, report->object.name);
  if (leaf.empty()) return {};
  if (const Status lasts = MakeKeepLast(report->object, leaf); !lasts.ok())
    Complain(fmt::format("warning: {} is kept only until it is renamed or replaced: {}", what,
                         lasts.error().message));
  return {};
}

// A bare name may also be that of a file here, and a link is of no use without what it leads to.
std::vector<std::string> OtherMeaningsOf(const std::string& typed) {
  std::vector<std::string> paths;
  const bool is_bare = typed.find('/') == std::string::npos;
  if (is_bare && Exists(typed)) paths.push_back("./" + typed);
  for (const std::string& path : {typed, is_bare ? Concat(kShmDirectory, '/', typed) : typed}) {
    if (const auto target = ReadLink(path) ? RealPath(path) : std::nullopt)
      paths.push_back(*target);
  }
  return paths;
}

Result<int> Keep(const Arguments& arguments) {
  if (!arguments.Has("NAME")) return Error{kBadRequest, "keep needs a NAME"};
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  int status = kSuccess;
  for (const std::string& name : arguments.All("NAME")) {
    for (const std::string& other : OtherMeaningsOf(name)) (void)KeepOne(*remote, other);
    const Status kept = KeepOne(*remote, name);
    if (kept.ok()) continue;
    Complain(kept.error().message);
    status = kFailure;
  }
  if (const Result<OwnedDir> root = StatePlace::OfThisProcess().OpenRoot(); root.ok())
    PruneKeepNotes(*root);
  return status;
}

}  // namespace

Command KeepCommand() {
  return {
      "keep",
      "Let existing objects outlive their owners and their runs",
      "It outranks every rule. Such an object stays until you remove it, or a program registers "
      "it again. In a job script: shmwarden keep /dev/shm/checkpoint",
      {{"NAME", "", "As for why", Option::kMany}},
      Keep};
}

}  // namespace shmwarden
