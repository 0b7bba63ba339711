#include "tracker/intake/job_lines.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "libclient/objects/validate.h"

namespace shmwarden {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;

bool IsYoungerThanJob(const ObjectName& object, const ObjectFacts& facts, const SoleJobFile& file) {
  const SystemTime began = BirthOf(file.facts);
  if (began != SystemTime() && facts.born != SystemTime()) return facts.born > began;
  if (!file.first_seen || facts.first_trace < file.first_seen->time) return false;
  if (facts.born != SystemTime()) return facts.born > file.first_seen->time;
  const std::optional<std::string> path = OpsOf(object.kind).PathOf(object.name);
  return path && file.arrivals.HasComeSince(*file.first_seen, *path);
}

// A line names no identity, and may be read late. An object that was born after the last write is
// not the one that it meant.
bool Examine(Records::Line& line, const SoleJobFile* file, const MountViews& views) {
  ObjectName& object = *ObjectOf(line.change);
  const bool is_in_reach = views.TranslateForJob(line.job, object).ok();
  auto* claim = std::get_if<op::Register>(&line.change);
  if (claim == nullptr) return is_in_reach;
  const Result<ObjectFacts> facts = OpsOf(object.kind).Inspect(object.name);
  if (!facts.ok()) return false;
  claim->identity = facts->identity;
  if (file == nullptr) return true;
  line.born_in_job = is_in_reach && IsYoungerThanJob(object, *facts, *file) &&
                     facts->first_trace <= ToSystemTime(file->facts.stx_mtime) &&
                     Validate(*claim, {file->place}).ok();
  return true;
}

// The line does not say which view its worker has, so an unregister counts in each.
void AddUnregister(JobId job, const op::Unregister& done, const MountViews& views,
                   Records& records) {
  std::vector<ObjectName> readings = views.Readings(done.object);
  if (ObjectName resolved = done.object; Resolve(resolved).ok() && resolved != done.object)
    readings.push_back(std::move(resolved));
  for (ObjectName& reading : readings)
    records.lines.push_back({job, op::Unregister{std::move(reading), done.identity}});
}

}  // namespace

JobLines JobLines::Read(int fd, uint64_t& cursor, uint64_t size) {
  JobLines part{std::string(std::min<uint64_t>(size - std::min(cursor, size), kReadBytes), '\0')};
  const ssize_t got = pread(fd, part.text.data(), part.text.size(), static_cast<off_t>(cursor));
  part.text.resize(got > 0 ? static_cast<size_t>(got) : 0);
  part.has_more = part.text.size() == kReadBytes;
  part.has_hole = part.text.find('\0') != std::string::npos;
  const size_t whole = part.text.rfind('\n') + 1;
  cursor += whole == 0 && part.has_more ? kReadBytes : whole;
  part.text.resize(whole);
  return part;
}

std::vector<std::string_view> JobLines::Lines() const {
  std::vector<std::string_view> lines = Split(text, '\n');
  for (std::string_view& line : lines) line.remove_prefix(line.rfind('\0') + 1);
  return lines;
}

void AddLine(Records::Line line, const SoleJobFile* sole_file, const MountViews& views,
             Records& records) {
  if (const auto* done = std::get_if<op::Unregister>(&line.change)) {
    AddUnregister(line.job, *done, views, records);
  } else if (Examine(line, sole_file, views)) {
    records.lines.push_back(std::move(line));
  }
}

}  // namespace shmwarden
