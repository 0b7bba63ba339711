#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "libclient/link/run.h"
#include "libclient/objects/validate.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/readings.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

bool IsThere(const ObjectName& object) { return OpsOf(object.kind).Inspect(object.name).ok(); }

// What the kind itself makes of the name comes first. So does its error, if nothing else fits.
Result<ObjectName> FindOfKind(Kind kind, const std::string& typed) {
  const Result<std::string> plain = ResolveName(kind, typed);
  if (plain.ok() && OpsOf(kind).Identify(*plain).presence != Lookup::kGone)
    return ObjectName{kind, *plain};
  for (const ObjectName& reading : Readings(typed)) {
    if (reading.kind == kind && IsThere(reading)) return reading;
  }
  SHMWARDEN_TRY(plain);
  return ObjectName{kind, *plain};
}

// Unlike `why`, this must not guess, since what it picks will be removed.
Result<ObjectName> FindOfAnyKind(const std::string& typed) {
  std::vector<ObjectName> found;
  for (const ObjectName& reading : Readings(typed)) {
    const auto is_same = [&](const ObjectName& one) {
      return KeyOf(one.kind, one.name) == KeyOf(reading.kind, reading.name);
    };
    if (IsThere(reading) && std::ranges::none_of(found, is_same)) found.push_back(reading);
  }
  if (found.empty())
    return Error{kNotFound, fmt::format("nothing named {} exists; make it first", Quoted(typed))};
  if (found.size() > 1) {
    return Error{kBadRequest, fmt::format("{} can be {} or {}; give its kind and its whole name",
                                          Quoted(typed), Describe(found[0]), Describe(found[1]))};
  }
  // A file's locks are heeded, and a segment's are not.
  const bool is_path = typed.find('/', 1) != std::string::npos && found[0].kind == Kind::kShm;
  return is_path ? FindOfKind(Kind::kFile, typed) : found[0];
}

Result<int> Track(const Arguments& arguments) {
  const Result<int32_t> pid = ParseCount(arguments.Get("--pid"), "--pid");
  SHMWARDEN_TRY(pid);
  const Result<ObjectName> object =
      arguments.Has("KIND") ? FindOfKind(*ParseKind(arguments.Get("KIND")), arguments.Get("NAME"))
                            : FindOfAnyKind(arguments.Get("NAME"));
  SHMWARDEN_TRY(object);
  const Lifetime lifetime = *ParseLifetime(arguments.Get("--lifetime", "creator"));
  op::Register claim{.object = *object, .terms = {lifetime}};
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
          {KindOption("KIND", "What it is, if the name alone does not tell"),
           {"NAME", "", "As for why", Option::kRequired},
           {"--pid", "PID", "The process that is to own it", Option::kRequired},
           LifetimeOption("When it is removed")},
          Track};
}

}  // namespace shmwarden
