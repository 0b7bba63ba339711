#include "tracker/cli/object_report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/readings.h"
#include "tracker/cli/records.h"
#include "tracker/machine/mount_table.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

// What is tracked comes first, then what exists, then what has gone.
auto RankOf(const ObjectReport& report) {
  return std::tuple(report.resource.has_value(), report.entry.has_value(),
                    report.last_removal.has_value());
}

bool IsOfNothing(const ObjectReport& report) {
  return RankOf(report) == RankOf({}) && !report.unlinked_bytes;
}

Result<std::vector<ObjectReport>> ReportOnEach(Remote& remote,
                                               const std::vector<ObjectName>& objects) {
  Result<std::vector<ObjectRecord>> records = LookUpOwn(remote, objects);
  SHMWARDEN_TRY(records);
  std::vector<ObjectReport> reports;
  for (size_t index = 0; index < objects.size(); ++index) {
    ObjectReport& report =
        reports.emplace_back(ObjectReport{std::move(records->at(index)), objects[index]});
    // It goes by the name that it is listed under, whichever was typed.
    if (report.resource) report.object = {report.resource->kind, report.resource->name};
    report.entry = Examine(report.object.kind, report.object.name, /*is_seen=*/true);
    report.uid = report.entry ? report.entry->uid : geteuid();
  }
  return reports;
}

bool HasGone(const ObjectName& object) {
  return OpsOf(object.kind).Identify(object.name).presence == Lookup::kGone;
}

// Root never looks at a name that a user's tracker gives, and takes a user's word only for that
// user's own object. One that has gone can have been anyone's.
void AddOtherUsersRecords(std::vector<ObjectReport>& reports,
                          const std::vector<ObjectName>& objects) {
  std::set<uint32_t> users;
  for (const ObjectReport& report : reports) {
    if (report.entry) users.insert(report.uid);
  }
  if (users.empty()) users = OtherUsersWithState();
  users.erase(geteuid());
  LookedUp found = LookUpFor(users, objects);
  for (size_t index = 0; index < reports.size(); ++index) {
    ObjectReport& report = reports[index];
    for (auto& [uid, records] : found.records) {
      const std::optional<HistoryRow>& removal = records[index].last_removal;
      const bool is_later =
          removal && (!report.last_removal || removal->time > report.last_removal->time);
      const bool is_ours = report.resource && report.resource->owner.pid != 0;
      if (report.entry && report.uid == uid && !is_ours) {
        static_cast<ObjectRecord&>(report) = std::move(records[index]);
        if (found.failures.contains(uid)) report.unasked = found.failures[uid];
        // If it has been reclaimed since we looked, to have no record does not make it untracked.
        if (!report.resource && HasGone(report.object)) report.entry.reset();
      } else if (!report.entry && !report.resource && is_later) {
        report.last_removal = removal;
        report.uid = uid;
      }
    }
  }
}

// A user can mount a file system there whose server never answers.
Status CheckOutsideMounts(const std::string& typed) {
  const bool is_leaf = typed.find('/', 1) == std::string::npos;
  const std::string path = is_leaf ? PathInShm(LeafOf("/" + typed)) : typed;
  for (const MountEntry& mount : ReadMounts()) {
    const bool is_in_shm = mount.point != kShmDirectory && IsAtOrAbove(kShmDirectory, mount.point);
    if (is_in_shm && mount.type.starts_with("fuse") && IsAtOrAbove(mount.point, path))
      return Error{kNotFound,
                   Quoted(mount.point) +
                       " is a mount point of FUSE, and takes no room in /dev/shm; see `findmnt`"};
  }
  return {};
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
  const Result<std::vector<ObjectReport>> reports = ReportOnEach(remote, Readings(typed));
  SHMWARDEN_TRY(reports);
  const auto best = std::ranges::max_element(*reports, {}, RankOf);
  if (best == reports->end() || IsOfNothing(*best)) return NothingKnown(remote, typed);
  return *best;
}

Result<ObjectReport> ReportInFull(Remote& remote, const std::string& typed) {
  SHMWARDEN_TRY(CheckOutsideMounts(typed));
  const std::vector<ObjectName> objects = Readings(typed);
  Result<std::vector<ObjectReport>> reports = ReportOnEach(remote, objects);
  SHMWARDEN_TRY(reports);
  for (ObjectReport& report : *reports) {
    if (!report.entry) report.entry = FindInSysvTable(report.object);
    if (report.entry) report.uid = report.entry->uid;
    if (report.uid != geteuid() && geteuid() != 0)
      report.unasked = "only that user and root can see its records";
  }
  if (geteuid() == 0) AddOtherUsersRecords(*reports, objects);
  const auto best = std::ranges::max_element(*reports, {}, RankOf);
  if (best != reports->end()) AddKernelFacts(*best);
  if (best == reports->end() || IsOfNothing(*best)) return NothingKnown(remote, typed);
  return *best;
}

}  // namespace shmwarden
