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

size_t RowsWanted(const auto& request) {
  return request.page.limit == 0 ? limits::kPageRows
                                 : std::min(request.page.limit, limits::kPageRows);
}

void EndPage(JsonWriter& json, uint64_t next) {
  json.Close(']');
  next == 0 ? json.Null("next") : json.Field("next", next);
}

bool Matches(const Resource& resource, const Filter& filter) {
  return (filter.kind == Kind::kNone || filter.kind == resource.kind) &&
         (filter.job == 0 || filter.job == resource.job_id) &&
         (filter.run == 0 || (resource.owner != nullptr && resource.owner->run == filter.run));
}

bool WriteIfThere(Core& core, const Resource& resource, JsonWriter& json) {
  Result<ObjectFacts> facts = OpsOf(resource.kind).Inspect(resource.name, resource.identity.scheme);
  const bool there = facts.ok() && facts->identity == resource.identity;
  // What is due is the reclaimer's to drop.
  if (!there && resource.identity.known() && IsDue(resource)) return false;
  if (!there && core.DropIfGone(resource.id)) return false;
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

void WriteResourcePage(Core& core, const op::ListResources& request, JsonWriter& json,
                       const std::string& line) {
  const Filter& filter = request.filter;
  core.BindExpected();
  json.Key("resources").Open('[');
  if (!filter.name.empty()) {
    const Result<std::string> name = ResolveName(filter.kind, filter.name);
    const Resource* resource = name.ok() ? core.Find({filter.kind, *name}) : nullptr;
    if (resource != nullptr) WriteIfThere(core, *resource, json);
    return EndPage(json, 0);
  }

  const SteadyTime deadline = SteadyNow() + kPageTime;
  const auto& resources = core.table().resources();
  size_t rows = 0;
  for (auto next = resources.upper_bound(request.page.after); next != resources.end();) {
    const auto& [id, resource] = *next++;
    const RowId last = id;
    if (Matches(resource, filter) && WriteIfThere(core, *core.table().Find(last), json)) ++rows;
    const bool full =
        rows == RowsWanted(request) || line.size() > limits::kPageBytes || SteadyNow() > deadline;
    if (full && next != resources.end()) return EndPage(json, last);
  }
  EndPage(json, 0);
}

void WriteJobPage(const Table& table, const op::ListJobs& request, JsonWriter& json) {
  json.Key("jobs").Open('[');
  size_t rows = 0;
  for (auto next = table.jobs().upper_bound(request.page.after); next != table.jobs().end();
       ++next) {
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

Status WriteHistoryPage(Storage& storage, const op::ListHistory& request, JsonWriter& json,
                        const std::string& line) {
  const Filter& filter = request.filter;
  const auto entries = storage.History({request.page.after, RowsWanted(request) + 1, request.since,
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
