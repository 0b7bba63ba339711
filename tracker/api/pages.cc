// The queries whose answer comes in pages. Each page is bounded in rows, bytes and time, so that no
// listing holds up the other clients.
#include <algorithm>
#include <map>
#include <tuple>

#include "common/base/text.h"
#include "schema/bounds.h"
#include "tracker/api/handlers.h"

namespace shmwarden {
namespace {

constexpr Duration kPageTime = 10ms;
constexpr size_t kEntriesMeasuredForARow = 2000;

size_t RowsWanted(const Paging& page) {
  return page.limit == 0 ? limits::kPageRows : std::min<size_t>(page.limit, limits::kPageRows);
}

Status EndPage(JsonWriter& json, uint64_t next) {
  json.Close(']');
  next == 0 ? json.Null("next") : json.Field("next", next);
  return {};
}

bool Matches(const Resource& resource, const Filter& filter) {
  return (filter.kind == Kind::kNone || filter.kind == resource.kind) &&
         (filter.job == 0 || filter.job == resource.job_id) &&
         (filter.run == 0 || filter.run == MarkForLeakCheck(resource));
}

// The record of an object that turns out to be gone is dropped.
bool WriteIfThere(Core& core, const Resource& resource, JsonWriter& json) {
  const KindOps& ops = OpsOf(resource.kind);
  Result<ObjectFacts> facts = ops.InspectSeen(resource.name, resource.identity.scheme);
  const bool is_there = facts.ok() && facts->identity == resource.identity;
  if (!is_there && !core.Refresh(resource.id)) return false;
  ResourceView view = ViewOf(resource);
  if (is_there) {
    ops.AddContents(resource.name, *facts, kEntriesMeasuredForARow);
    view.bytes = facts->bytes;
    view.allocated = facts->allocated;
  }
  Write(json, view);
  return true;
}

// Gathers the rows of a brief page that differ only in their names.
class AlikeRows {
 public:
  // False for a resource that needs a row of its own.
  bool Take(const Resource& resource) {
    const bool is_plain = HasPath(resource.kind) && !IsNamedByPath(resource.kind) &&
                          resource.owner != nullptr && resource.attachers.empty() &&
                          !resource.objection && IsUtf8(resource.name);
    if (!is_plain || !IsThere(resource)) return false;
    const auto [row, is_new] = rows_.try_emplace(
        {resource.owner, resource.job, resource.kind, resource.terms.ruling.fate,
         resource.terms.ruling.is_saved, resource.kept, resource.doubt, IsDue(resource)});
    is_new ? (void)(row->second = ViewOf(resource)) : row->second.alike.push_back(resource.name);
    bytes_ += resource.name.size();
    return true;
  }

  void WriteTo(JsonWriter& json) const {
    for (const auto& [key, row] : rows_) Write(json, row);
  }
  size_t rows() const { return rows_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  static bool IsThere(const Resource& resource) {
    return OpsOf(resource.kind)
        .Identify(resource.name, resource.identity.scheme)
        .Shows(resource.identity);
  }

  std::map<std::tuple<const Process*, const Job*, Kind, Fate, bool, bool, Doubt, bool>,
           ResourceView>
      rows_;
  size_t bytes_ = 0;
};

}  // namespace

Status Handle(const Call& call, const op::ListResources& list) {
  Core& core = call.services.engine.core();
  JsonWriter& json = call.answer;
  core.BindExpected();
  json.Key("resources").Open('[');
  if (!list.filter.name.empty()) {
    ObjectName object{list.filter.kind, list.filter.name};
    const Resource* resource = Translate(call, object).ok() ? core.Find(object) : nullptr;
    if (resource != nullptr) WriteIfThere(core, *resource, json);
    return EndPage(json, 0);
  }

  const SteadyTime deadline = SteadyNow() + kPageTime;
  const auto& resources = core.table().resources();
  size_t rows = 0;
  AlikeRows alike;
  RowId last = 0;
  for (auto next = resources.upper_bound(list.page.after); next != resources.end() && last == 0;) {
    const RowId id = next->first;
    const Resource& resource = (next++)->second;
    if (Matches(resource, list.filter) && !(list.brief && alike.Take(resource)) &&
        WriteIfThere(core, resource, json))
      ++rows;
    const bool is_full = rows + alike.rows() == RowsWanted(list.page) ||
                         json.size() + alike.bytes() > limits::kPageBytes || SteadyNow() > deadline;
    if (is_full && next != resources.end()) last = id;
  }
  alike.WriteTo(json);
  return EndPage(json, last);
}

Status Handle(const Call& call, const op::ListJobs& list) {
  const auto& jobs = call.services.engine.table().jobs();
  JsonWriter& json = call.answer.Key("jobs").Open('[');
  size_t rows = 0;
  for (auto next = jobs.upper_bound(list.page.after); next != jobs.end(); ++next) {
    const Job& job = next->second;
    if (job.ended || job.is_plain_run()) continue;
    Write(json, ViewOf(job));
    if (++rows == RowsWanted(list.page)) return EndPage(json, job.id);
  }
  return EndPage(json, 0);
}

Status Handle(const Call& call, const op::ListHistory& list) {
  // One more than is wanted, to learn whether there is a next page.
  const auto entries = call.services.engine.committer().History(
      {list.page.after, RowsWanted(list.page) + 1, list.since, list.filter.kind, list.filter.name,
       list.filter.run});
  SHMWARDEN_TRY(entries);
  JsonWriter& json = call.answer.Key("history").Open('[');
  size_t rows = 0;
  while (rows < std::min(entries->size(), RowsWanted(list.page)) &&
         json.size() <= limits::kPageBytes) {
    Write(json, entries->at(rows++));
  }
  return EndPage(json, rows < entries->size() ? entries->at(rows - 1).id : 0);
}

}  // namespace shmwarden
