#include "schema/state_names.h"

#include <algorithm>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/state_dir.h"
#include "schema/journal_format.h"

namespace shmwarden {
namespace {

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

bool IsNotesName(std::string_view leaf) {
  const std::string job_file(leaf.substr(0, leaf.find('.')));
  return IsJobFileName(job_file) && NotesNameOf(job_file) == leaf;
}

bool IsDraftName(std::string_view leaf) {
  return leaf.starts_with('.') && (IsJournalName(leaf.substr(1)) || IsJobFileName(leaf.substr(1)));
}

bool HasJournals(const OwnedDir& scope) {
  return HasAny(scope, state_file::kJournals, IsJournalName);
}

std::string LossNotePath(std::string_view scope_name, const ProcessKey& client) {
  return Concat(kShmDirectory, "/.shmwarden-lost-", scope_name, '-', client.pid, '-', client.start);
}

bool HasRecords(const OwnedDir& scope) {
  return scope.Has(state_file::kDatabase) || HasJournals(scope) ||
         HasAny(scope, state_file::kJobs, IsJobFileName);
}

}  // namespace shmwarden
