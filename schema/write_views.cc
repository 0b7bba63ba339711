#include "common/base/text.h"
#include "common/sys/state_dir.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

JsonWriter& OpenProcess(JsonWriter& json, std::string_view key, int32_t pid,
                        std::string_view command) {
  json.Key(key).Open('{');
  if (pid == 0) return json.Null("pid").Null("command");
  return json.Field("pid", pid).Field("command", command);
}

void WriteLineage(JsonWriter& json, JobId job, uint64_t run, std::string_view origin) {
  json.TextOrNull("job", job != 0 ? JobText(job) : "");
  if (run != 0) json.Field("run", Hex(run));
  if (!origin.empty()) json.Field("origin", origin);
}

}  // namespace

void WritePids(JsonWriter& json, std::string_view key, const std::vector<int32_t>& pids) {
  json.Key(key).Open('[');
  for (const int32_t pid : pids) json.Raw(std::to_string(pid));
  json.Close(']');
}

void WriteTexts(JsonWriter& json, std::string_view key, const std::vector<std::string>& texts) {
  json.Key(key).Open('[');
  for (const std::string& text : texts) json.Value(text);
  json.Close(']');
}

void Write(JsonWriter& json, const ResourceView& resource) {
  json.Open('{').Field("kind", NameOf(resource.kind)).Name(resource.name);
  json.Field("bytes", resource.bytes).Field("allocated", resource.allocated);
  OpenProcess(json, "owner", resource.owner.pid, resource.owner.command);
  json.Field("alive", resource.owner.alive).Fields(resource.owner.placement).Close('}');
  WritePids(json, "attachers", resource.attachers);
  json.TextOrNull("lifetime", NameOf(resource.lifetime)).Field("state", resource.state);
  json.Field("orphaned", resource.orphaned).Field("detached", resource.detached);
  json.Time("registered", resource.registered);
  json.TextOrNull("identity", ToText(resource.identity));
  WriteLineage(json, resource.job, resource.run, resource.origin);
  if (!resource.doubt.empty()) json.Field("doubt", resource.doubt);
  if (!resource.reason.empty()) json.Field("reason", resource.reason);
  if (resource.fate != Fate::kNone) json.Field("fate", NameOf(resource.fate));
  if (resource.saved) json.Field("saved", true);
  if (resource.by_python) json.Field("by_python", true);
  if (resource.uid) json.Field("uid", *resource.uid);
  if (!resource.alike.empty()) WriteTexts(json, "alike", resource.alike);
  json.Close('}');
}

void Write(JsonWriter& json, const HistoryRow& entry) {
  json.Open('{').Field("kind", NameOf(entry.kind)).Name(entry.name).Field("bytes", entry.bytes);
  OpenProcess(json, "owner", entry.owner_pid, entry.owner_command)
      .Fields(entry.placement)
      .Close('}');
  json.Time("time", entry.time).TextOrNull("lifetime", NameOf(entry.lifetime));
  json.Field("cause", NameOf(entry.cause));
  entry.cause_pid != 0 ? json.Field("cause_pid", entry.cause_pid) : json.Null("cause_pid");
  WriteLineage(json, entry.job, entry.run, entry.origin);
  json.Close('}');
}

void Write(JsonWriter& json, const JobView& job) {
  json.Open('{').Field("job", JobText(job.id)).Field("pid", MainPid(job.id));
  json.Field("command", job.command).Field("orphaned", job.orphaned);
  json.Field("detached", job.detached).Field("resources", job.resources);
  WritePids(json, "members", job.members);
  json.Close('}');
}

void Write(JsonWriter& json, const EventView& event) {
  json.Open('{').Field("event", event.event).Time("time", event.time);
  json.Field("kind", NameOf(event.kind)).Name(event.name);
  OpenProcess(json, "process", event.process.pid, event.process.command).Close('}');
  if (event.cause) json.Field("cause", NameOf(*event.cause)).Field("bytes", event.bytes);
  json.Close('}');
}

StatusView StatusOfScope(const std::string& scope_path) {
  return {.socket = Concat(scope_path, '/', state_file::kSocket),
          .database = Concat(scope_path, '/', state_file::kDatabase),
          .log = Concat(scope_path, '/', state_file::kLog)};
}

void WriteFields(JsonWriter& json, const StatusView& status) {
  json.Field("running", status.running);
  status.running ? json.Field("pid", status.pid) : json.Null("pid");
  json.Field("socket", status.socket).Field("database", status.database).Field("log", status.log);
  if (!status.running) return;
  json.Field("version", status.version).Time("started", status.started);
  json.Field("processes", status.processes).Field("jobs", status.jobs);
  json.Field("resources", status.resources).Field("reclaiming", status.reclaiming);
  json.Field("reclaimed", status.reclaimed).Field("reclaimed_bytes", status.reclaimed_bytes);
  json.Field("waiting", status.waiting).Field("in_doubt", status.in_doubt);
  WriteTexts(json, "warnings", status.warnings);
}

}  // namespace shmwarden
