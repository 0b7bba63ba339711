#include "tracker/server/pages.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/tree.h"
#include "schema/bounds.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

constexpr Duration kPageTime = 10ms;

size_t RowsWanted(const Request& request) {
  return request.limit == 0 ? limits::kPageRows : std::min(request.limit, limits::kPageRows);
}

void EndPage(JsonWriter& json, uint64_t next) {
  json.Close(']');
  next == 0 ? json.Null("next") : json.Field("next", next);
}

bool Matches(const Resource& resource, const Message& filter) {
  return (filter.kind == Kind::kNone || filter.kind == resource.kind) &&
         (filter.job == 0 || filter.job == resource.job_id) &&
         (filter.run == 0 || (resource.owner != nullptr && resource.owner->run == filter.run));
}

bool IsOrphaned(const Resource& resource) {
  return resource.job != nullptr && resource.job->orphaned() && !resource.kept;
}

std::string_view StateOf(const Resource& resource) {
  if (resource.owner == nullptr) return "unowned";
  if (resource.kept) return "kept";
  if (IsDue(resource)) return "due";
  if (!resource.identity.known()) return "expected";
  return IsOrphaned(resource) ? "orphaned" : "owned";
}

ResourceView ViewOf(const Resource& resource) {
  ResourceView view{.kind = resource.kind,
                    .name = resource.name,
                    .lifetime = resource.owner != nullptr ? resource.lifetime : Lifetime::kDefault,
                    .state = std::string(StateOf(resource)),
                    .job = resource.job_id,
                    .orphaned = IsOrphaned(resource),
                    .registered = resource.registered,
                    .identity = resource.identity,
                    .origin = resource.origin};
  if (const Process* owner = resource.owner) {
    view.owner = {owner->key.pid, owner->command, !owner->ended()};
    view.run = owner->run;
  }
  for (const Process* attacher : resource.attachers) view.attachers.push_back(attacher->key.pid);
  return view;
}

bool WriteIfThere(Core& core, Resource& resource, JsonWriter& json) {
  Result<ObjectFacts> facts = OpsOf(resource.kind).Inspect(resource.name, resource.identity.scheme);
  const bool there = facts.ok() && facts->identity == resource.identity;
  // What is due is the reclaimer's to drop.
  if (!there && resource.identity.known() && IsDue(resource)) return false;
  if (!there && core.DropIfGone(resource)) return false;
  ResourceView view = ViewOf(resource);
  if (there) {
    OpsOf(resource.kind).AddContents(resource.name, *facts, 2000);
    view.bytes = facts->bytes;
    view.allocated = facts->allocated;
  }
  Write(json, view);
  return true;
}

}  // namespace

void WriteResourcePage(Core& core, const Request& request, JsonWriter& json,
                       const std::string& line) {
  const Message& filter = request.message;
  core.BindExpected();
  json.Key("resources").Open('[');
  if (!filter.name.empty()) {
    const Result<std::string> name = ResolveName(filter.kind, filter.name);
    Resource* resource = name.ok() ? core.table().Find(filter.kind, *name) : nullptr;
    if (resource != nullptr) WriteIfThere(core, *resource, json);
    return EndPage(json, 0);
  }

  const SteadyTime deadline = SteadyNow() + kPageTime;
  const auto& resources = core.table().resources();
  size_t rows = 0;
  for (auto next = resources.upper_bound(request.after); next != resources.end();) {
    const auto& [id, resource] = *next++;
    const RowId last = id;
    if (Matches(resource, filter) && WriteIfThere(core, *core.table().Find(last), json)) ++rows;
    const bool full =
        rows == RowsWanted(request) || line.size() > limits::kPageBytes || SteadyNow() > deadline;
    if (full && next != resources.end()) return EndPage(json, last);
  }
  EndPage(json, 0);
}

void WriteJobPage(const Table& table, const Request& request, JsonWriter& json) {
  json.Key("jobs").Open('[');
  size_t rows = 0;
  for (auto next = table.jobs().upper_bound(request.after); next != table.jobs().end(); ++next) {
    const Job& job = next->second;
    if (job.ended) continue;
    JobView view{job.id, job.command, job.orphaned(), job.resources.size()};
    for (const Process* member : job.members) view.members.push_back(member->key.pid);
    std::ranges::sort(view.members);
    Write(json, view);
    if (++rows == RowsWanted(request)) return EndPage(json, job.id);
  }
  EndPage(json, 0);
}

Status WriteHistoryPage(Storage& storage, const Request& request, JsonWriter& json,
                        const std::string& line) {
  const Message& filter = request.message;
  const auto entries = storage.History({request.after, RowsWanted(request) + 1, request.since,
                                        filter.kind, filter.name, filter.run});
  SHMWARDEN_TRY(entries);
  json.Key("history").Open('[');
  size_t rows = 0;
  while (rows < std::min(entries->size(), RowsWanted(request)) &&
         line.size() <= limits::kPageBytes) {
    Write(json, entries->at(rows++));
  }
  EndPage(json, rows < entries->size() ? entries->at(rows - 1).id : 0);
  return {};
}

}  // namespace shmwarden
