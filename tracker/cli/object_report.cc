#include "tracker/cli/object_report.h"
#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

// All that the user could mean: "frames", "/frames", "/dev/shm/frames", a path or a key.
std::vector<ObjectName> Readings(const std::string& typed) {
  std::vector<ObjectName> readings;
  const auto add = [&](Kind kind, const std::string& name) {
    const Result<std::string> resolved = ResolveName(kind, name);
    if (!resolved.ok()) return;
    const auto same = [&](const ObjectName& one) {
      return one.kind == kind && one.name == *resolved;
    };
    if (std::ranges::none_of(readings, same)) readings.push_back({kind, *resolved});
  };
  const bool is_leaf = typed.find('/', 1) == std::string::npos;
  const std::string in_shm =
      is_leaf ? fmt::format("{}/{}", kShmDirectory, LeafOf("/" + typed)) : typed;
  for (const std::string& path : {in_shm, typed}) {
    const Result<std::string> resolved = ResolveName(Kind::kFile, path);
    if (resolved.ok()) add(NameOfPath(*resolved).kind, NameOfPath(*resolved).name);
    for (const Kind kind : AllKinds()) {
      if (OpsOf(kind).traits.named_by_path) add(kind, path);
    }
  }
  for (const Kind kind : AllKinds()) add(kind, typed);
  return readings;
}

Result<ObjectReport> Investigate(Remote& remote, const Neighbours& neighbours,
                                 const ObjectName& object) {
  ObjectReport report{object};
  const Filter filter{.kind = object.kind, .name = object.name};
  const auto resources = remote.Resources(filter);
  const auto history = remote.History(filter);
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(history);
  if (!history->empty()) report.last_removal = history->back();
  if (!resources->empty()) report.resource = resources->front();
  for (const ResourceView& theirs : neighbours.resources) {
    if (report.resource || KeyOf(theirs.kind, theirs.name) != KeyOf(object.kind, object.name))
      continue;
    report.resource = theirs;
    report.in_other_container = true;
  }
  // It goes by the name that it is listed under, whichever was typed.
  if (report.resource) report.object = {report.resource->kind, report.resource->name};
  const bool is_seen = report.resource && report.resource->fate != Fate::kNone;
  report.entry = Examine(report.object.kind, report.object.name, is_seen);
  const std::optional<std::string> path = OpsOf(object.kind).PathOf(object.name);
  if (report.entry && path) report.users = FindUsers(*path);
  return report;
}

Error NothingKnown(Remote& remote, const std::string& typed) {
  std::vector<std::string> names = List(std::string(kShmDirectory));
  if (const auto history = remote.History(); history.ok()) {
    for (const HistoryRow& row : *history) names.push_back(LeafOf("/" + row.name));
  }
  return {kNotFound, fmt::format("nothing named {} exists or is in the history{}", Quoted(typed),
                                 DidYouMean(LeafOf("/" + typed), names))};
}

}  // namespace

Result<ObjectReport> ReportOn(Remote& remote, const std::string& typed) {
  const Neighbours neighbours = AskNeighbours();
  std::vector<ObjectReport> reports;
  for (const ObjectName& object : Readings(typed)) {
    Result<ObjectReport> report = Investigate(remote, neighbours, object);
    SHMWARDEN_TRY(report);
    if (report->resource || report->entry || report->last_removal)
      reports.push_back(std::move(*report));
  }
  if (reports.empty()) return NothingKnown(remote, typed);
  // What is tracked comes first, then what exists, then what has gone.
  return *std::ranges::max_element(reports, {}, [](const ObjectReport& report) {
    return std::pair(report.resource.has_value(), report.entry.has_value());
  });
}

}  // namespace shmwarden
