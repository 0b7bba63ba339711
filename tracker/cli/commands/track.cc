#include "common/kinds/kind_ops.h"
#include "libclient/link/run.h"
#include "libclient/objects/validate.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

Result<int> Track(const Arguments& arguments) {
  const Result<int32_t> pid = ParseCount(arguments.Get("--pid"), "--pid");
  SHMWARDEN_TRY(pid);
  const Kind kind = *ParseKind(arguments.Get("KIND"));
  const Result<std::string> name = ResolveName(kind, arguments.Get("NAME"));
  SHMWARDEN_TRY(name);
  const Lifetime lifetime = *ParseLifetime(arguments.Get("--lifetime", "creator"));
  op::Register claim{.object = {kind, *name}, .terms = {lifetime}};
  // With its identity, a request that is read late cannot take on a later object.
  SHMWARDEN_TRY(Validate(claim, {StatePlace::OfThisProcess()}));
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(remote->Ask({Run::OfThisProcess().Amend(claim).value_or(claim), *pid}));
  return kSuccess;
}

}  // namespace

Command TrackCommand() {
  return {"track",
          "Have an existing object removed when a process dies",
          "In a shell script: shmwarden track dir \"$scratch\" --pid $$",
          {KindOption("KIND", "What it is", Option::kRequired),
           {"NAME", "", "Its name, path or System V key", Option::kRequired},
           {"--pid", "PID", "The process that is to own it", Option::kRequired},
           LifetimeOption("When it is removed")},
          Track};
}

}  // namespace shmwarden
