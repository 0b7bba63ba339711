#include "schema/state_names.h"

#include <algorithm>
#include <functional>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/state_dir.h"
#include "schema/job_file_marks.h"
#include "schema/journal_format.h"

namespace shmwarden {
namespace {

constexpr std::string_view kInMemory = "/memfd:";
constexpr std::string_view kDeleted = " (deleted)";
constexpr std::string_view kMadeListEnd = ".made";
// Past this, it takes a tracker to clear them away.
constexpr size_t kMostIdleRunFiles = 16;

bool IsBesideAJobFile(std::string_view leaf, std::string (*name_of)(const std::string&)) {
  const std::string job_file(leaf.substr(0, leaf.find('.')));
  return IsJobFileName(job_file) && name_of(job_file) == leaf;
}

bool HasAny(const OwnedDir& scope, const char* child, bool (*is_wanted)(std::string_view)) {
  const Result<OwnedDir> directory = scope.OpenChild(child);
  return directory.ok() && std::ranges::any_of(directory->List(), is_wanted);
}

}  // namespace

bool IsJournalName(std::string_view leaf) {
  const auto name = journal::ParseFileName(leaf);
  return name && ToText(*name) == leaf;
}

bool IsJobFileName(std::string_view leaf) {
  const auto job = ParseJobId(leaf);
  return job && JobText(*job) == leaf;
}

bool IsFirstFileName(std::string_view leaf) { return IsBesideAJobFile(leaf, FirstFileNameOf); }

std::optional<JobFileAddress> AddressOfJobFile(std::string_view path) {
  if (path.starts_with(kInMemory)) path.remove_prefix(kInMemory.size());
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  const auto job = path.starts_with('/') ? ParseJobId(LeafOf(path)) : std::nullopt;
  if (!job || LeafOf(ParentOf(path)) != state_file::kJobs) return std::nullopt;
  return JobFileAddress{ParentOf(ParentOf(path)), *job};
}

std::optional<JobFileAddress> AddressOfJobFile(int fd) {
  return AddressOfJobFile(ReadLink(ProcPath(fd)).value_or(""));
}

bool HasLostItsName(int fd) { return ReadLink(ProcPath(fd)).value_or("").ends_with(kDeleted); }

bool IsNotesName(std::string_view leaf) { return IsBesideAJobFile(leaf, NotesNameOf); }

std::string MadeListNameOf(const Identity& directory) {
  return Concat(Hex(Hash(ToText(directory)), 16), kMadeListEnd);
}

bool IsMadeListName(std::string_view leaf) {
  return leaf.ends_with(kMadeListEnd) &&
         ParseNumber<uint64_t>(leaf.substr(0, leaf.size() - kMadeListEnd.size()), 16);
}

bool IsDraftName(std::string_view leaf) {
  if (!leaf.starts_with('.')) return false;
  leaf.remove_prefix(1);
  return IsJournalName(leaf) || IsJobFileName(leaf) || ClientOfLossFlag(leaf);
}

bool HasJournals(const OwnedDir& scope) {
  return HasAny(scope, state_file::kJournals, IsJournalName);
}

std::string LossNotePath(std::string_view scope_name, const ProcessKey& client) {
  return Concat(kShmDirectory, "/.shmwarden-lost-", scope_name, '-', client.pid, '-', client.start);
}

std::string LossFlagNameOf(const ProcessKey& client) {
  return Concat(client.pid, '-', client.start, ".flag");
}

std::optional<ProcessKey> ClientOfLossFlag(std::string_view leaf) {
  const auto parts = Split(leaf.substr(0, leaf.find('.')), '-');
  if (parts.size() != 2) return std::nullopt;
  const ProcessKey client{ParseNumber<int32_t>(parts[0]).value_or(0),
                          ParseNumber<uint64_t>(parts[1]).value_or(0)};
  return client.pid > 0 && LossFlagNameOf(client) == leaf ? std::optional(client) : std::nullopt;
}

bool HasRecords(const OwnedDir& scope) {
  if (scope.Has(state_file::kDatabase) || HasJournals(scope)) return true;
  const Result<OwnedDir> jobs = scope.OpenChild(state_file::kJobs);
  std::vector<std::string> leaves = jobs.ok() ? jobs->List() : std::vector<std::string>();
  std::erase_if(leaves, std::not_fn(IsJobFileName));
  return leaves.size() > kMostIdleRunFiles ||
         std::ranges::any_of(leaves, [&](const std::string& leaf) {
           const auto facts = jobs->Stat(leaf);
           return facts && !IsFileOfARun(*facts);
         });
}

}  // namespace shmwarden
