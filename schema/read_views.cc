#include "schema/json_reader.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

std::vector<int32_t> ReadPidArray(const JsonReader& fields, std::string_view key) {
  return fields.Items(
      key, [](const Json& pid) { return pid.is_number_integer() ? pid.get<int32_t>() : 0; });
}

template <typename Row>
Page<Row> ReadPage(std::string_view reply, std::string_view key, Row (*read)(JsonReader)) {
  const ParsedJson json(reply);
  JsonReader fields(json);
  return {fields.Objects(key, read), fields.Count<uint64_t>("next")};
}

ProcessView ReadProcess(JsonReader fields) {
  return {fields.Count<int32_t>("pid"), fields.Text("command"), fields.Boolean("alive"),
          fields.ReadPlacement()};
}

ResourceView ReadResource(JsonReader fields) {
  return {.kind = fields.Word("kind", ParseKind),
          .name = fields.Name(),
          .bytes = fields.Count<uint64_t>("bytes"),
          .allocated = fields.Count<uint64_t>("allocated"),
          .owner = ReadProcess(fields.Object("owner")),
          .attachers = ReadPidArray(fields, "attachers"),
          .lifetime = fields.Word("lifetime", ParseLifetime),
          .state = fields.Text("state"),
          .job = fields.Parsed("job", ParseJobId, "a job"),
          .orphaned = fields.Boolean("orphaned"),
          .run = fields.HexNumber("run"),
          .registered = fields.Time("registered"),
          .identity = fields.Parsed("identity", ParseIdentity, "an identity"),
          .origin = fields.Text("origin"),
          .doubt = fields.Text("doubt"),
          .reason = fields.Text("reason"),
          .by_python = fields.Boolean("by_python"),
          .fate = fields.Word("fate", ParseFate),
          .saved = fields.Boolean("saved"),
          .detached = fields.Boolean("detached"),
          .alike = fields.Texts("alike")};
}

HistoryRow ReadEntry(JsonReader fields) {
  ProcessView owner = ReadProcess(fields.Object("owner"));
  return {.time = fields.Time("time"),
          .kind = fields.Word("kind", ParseKind),
          .name = fields.Name(),
          .bytes = fields.Count<uint64_t>("bytes"),
          .owner_pid = owner.pid,
          .owner_command = std::move(owner.command),
          .job = fields.Parsed("job", ParseJobId, "a job"),
          .run = fields.HexNumber("run"),
          .lifetime = fields.Word("lifetime", ParseLifetime),
          .cause = fields.Word("cause", ParseCause),
          .cause_pid = fields.Count<int32_t>("cause_pid"),
          .origin = fields.Text("origin"),
          .placement = owner.placement};
}

JobView ReadJob(JsonReader fields) {
  return {fields.Parsed("job", ParseJobId, "a job"),
          fields.Text("command"),
          fields.Boolean("orphaned"),
          fields.Count<uint64_t>("resources"),
          ReadPidArray(fields, "members"),
          fields.Boolean("detached")};
}

}  // namespace

Page<ResourceView> ReadResources(std::string_view reply) {
  return ReadPage(reply, "resources", ReadResource);
}
Page<HistoryRow> ReadHistory(std::string_view reply) {
  return ReadPage(reply, "history", ReadEntry);
}
Page<JobView> ReadJobs(std::string_view reply) { return ReadPage(reply, "jobs", ReadJob); }

StatusView ReadStatus(std::string_view reply) {
  const ParsedJson json(reply);
  JsonReader fields(json);
  return {.running = fields.Boolean("running"),
          .pid = fields.Count<int32_t>("pid"),
          .version = fields.Text("version"),
          .socket = fields.Text("socket"),
          .database = fields.Text("database"),
          .log = fields.Text("log"),
          .started = fields.Time("started"),
          .processes = fields.Count<uint64_t>("processes"),
          .jobs = fields.Count<uint64_t>("jobs"),
          .resources = fields.Count<uint64_t>("resources"),
          .reclaiming = fields.Count<uint64_t>("reclaiming"),
          .reclaimed = fields.Count<uint64_t>("reclaimed"),
          .reclaimed_bytes = fields.Count<uint64_t>("reclaimed_bytes"),
          .waiting = fields.Count<uint64_t>("waiting"),
          .in_doubt = fields.Count<uint64_t>("in_doubt"),
          .warnings = fields.Texts("warnings")};
}

std::optional<EventView> ReadEvent(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  if (fields.Find("event") == nullptr) return std::nullopt;
  EventView event{.event = fields.Text("event"),
                  .time = fields.Time("time"),
                  .kind = fields.Word("kind", ParseKind),
                  .name = fields.Name(),
                  .process = ReadProcess(fields.Object("process")),
                  .bytes = fields.Count<uint64_t>("bytes")};
  if (fields.Find("cause") != nullptr) event.cause = fields.Word("cause", ParseCause);
  return event;
}

std::vector<int32_t> ReadPids(std::string_view reply) {
  const ParsedJson json(reply);
  return ReadPidArray(JsonReader(json), "pids");
}

}  // namespace shmwarden
