#include "tracker/cli/tasks/clean_for_users.h"

#include <fmt/format.h>
#include <unistd.h>

#include "schema/json_reader.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/records.h"
#include "tracker/cli/tasks/tasks.h"
#include "tracker/machine/listing.h"
#include "tracker/machine/sysv_table.h"

namespace shmwarden {
namespace {

constexpr size_t kMostLeftoversListed = 1'000'000;

std::set<uint32_t> OtherUsersWithObjects() {
  std::set<uint32_t> users = OtherUsersWithState();
  for (const Listing::Entry& entry : ListVolume(OpenShm()).entries) {
    if (!entry.is_part) users.insert(entry.uid);
  }
  for (const SysvSegment& segment : ListSysvSegments()) users.insert(segment.uid);
  users.erase(geteuid());
  return users;
}

// A line is a leftover, what was spared for one reason, or the number of refusals.
void PrintPlanAsLines(const CleanPlan& plan) {
  const auto print = [](const auto& write) {
    std::string line;
    JsonWriter json(line);
    write(json);
    Print(line + '\n');
  };
  for (const Leftover& leftover : plan.leftovers)
    print([&](JsonWriter& json) { Write(json, leftover); });
  for (const auto& one : plan.spared) {
    print([&](JsonWriter& json) {
      json.Open('{').Field("spared", static_cast<int>(one.first)).Field("count", one.second.count);
      json.Field("bytes", one.second.bytes)
          .Field("largest", one.second.largest_bytes)
          .Name(one.second.largest)
          .Close('}');
    });
  }
  Print(fmt::format("{{\"refused\":{}}}\n", plan.refused));
}

void ReadPlanLine(CleanPlan& plan, uint32_t uid, std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  plan.refused += fields.Count<uint32_t>("refused");
  const auto reason = static_cast<SpareReason>(fields.Count<uint8_t>("spared"));
  if (fields.Find("spared") != nullptr && reason < SpareReason::kCount) {
    plan.spared[reason].Add({fields.Count<uint32_t>("count"), fields.Count<uint64_t>("bytes"),
                             fields.Count<uint64_t>("largest"), fields.Name()});
  }
  const Kind kind = fields.Word("kind", ParseKind);
  if (!IsValid(kind) || plan.leftovers.size() >= kMostLeftoversListed) return;
  const ObjectFacts facts{
      .uid = uid, .bytes = fields.Count<uint64_t>("bytes"), .changed = fields.Time("changed")};
  plan.leftovers.push_back(
      {{facts, kind, fields.Name()}, fields.Text("why"), fields.Boolean("removed")});
}

}  // namespace

void Write(JsonWriter& json, const Leftover& leftover) {
  json.Open('{').Field("kind", NameOf(leftover.entry.kind)).Name(leftover.entry.name);
  json.Field("bytes", leftover.entry.bytes)
      .Time("changed", leftover.entry.changed)
      .Field("uid", leftover.entry.uid);
  json.Field("why", leftover.why).Field("removed", leftover.removed).Close('}');
}

Result<CleanPlan> CleanOwn(const CleanRequest& request) {
  Result<CleanPlan> plan = [&]() -> Result<CleanPlan> {
    Result<Remote> remote = Remote::Open(Remote::kToRead);
    SHMWARDEN_TRY(remote);
    if (request.is_a_task) SayTrackerHasAnswered();
    return MakeCleanPlan(*remote, request);
  }();
  if (!plan.ok() || !request.removes || plan->leftovers.empty()) return plan;
  Result<Remote> remote = Remote::Open(request.is_a_task ? Remote::kBriefly : Remote::kAlways);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(CarryOutCleanPlan(*remote, request, *plan));
  return plan;
}

// Its words are the newest time, "remove" or "list", and the globs.
Status CleanTask(const TaskWords& words) {
  const auto newest = words.size() >= 3 ? ParseNumber<int64_t>(words[1]) : std::nullopt;
  if (!newest) return Error{kBadRequest, "the task lacks its words"};
  const Result<CleanPlan> plan = CleanOwn({{words.begin() + 3, words.end()},
                                           SystemTime(Duration(*newest)),
                                           words[2] == "remove",
                                           true,
                                           true});
  SHMWARDEN_TRY(plan);
  PrintPlanAsLines(*plan);
  return {};
}

std::map<uint32_t, std::string> CleanForOtherUsers(const CleanRequest& request, CleanPlan& plan) {
  TaskWords words{kCleanTask, fmt::to_string(Nanoseconds(request.newest)),
                  request.removes ? "remove" : "list"};
  words.insert(words.end(), request.globs.begin(), request.globs.end());
  return RunTasks(OtherUsersWithObjects(), {words, kTimeToWork},
                  [&](uint32_t uid, std::string_view line) { ReadPlanLine(plan, uid, line); });
}

}  // namespace shmwarden
