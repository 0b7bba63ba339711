#include <fmt/format.h>

#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/output/terminal.h"

namespace shmwarden {
namespace {

Status KeepOne(Remote& remote, const std::string& typed) {
  const Result<ObjectReport> report = ReportOn(remote, typed);
  SHMWARDEN_TRY(report);
  const std::string what = Describe(report->object);
  if (!report->entry) return Error{kNotFound, what + " does not exist, so it cannot be kept"};
  if (report->in_other_container)
    return Error{kForbidden, what + " is another container's; run `shmwarden keep` in that one"};
  // One that is not tracked gets a record too, since a directory that it is in may be.
  const Terms terms{.lifetime = Lifetime::kJob, .seen = true, .ruling = {Fate::kKept}};
  return remote.Ask({op::Register{report->object, report->entry->identity, terms}}).status();
}

Result<int> Keep(const Arguments& arguments) {
  if (!arguments.Has("NAME")) return Error{kBadRequest, "keep needs a NAME"};
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  int status = kSuccess;
  for (const std::string& name : arguments.All("NAME")) {
    const Status kept = KeepOne(*remote, name);
    if (kept.ok()) continue;
    Complain(kept.error().message);
    status = kFailure;
  }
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
