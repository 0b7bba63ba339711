// The names of the files in a scope's directory. The tracker removes only those that it can read as
// its own, so a file that someone else has put there is safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/sys/owned_dir.h"
#include "schema/model.h"

namespace shmwarden {

bool IsJournalName(std::string_view leaf);
bool IsJobFileName(std::string_view leaf);

// A process that cannot get at its job's file makes a copy, whose lock says nothing of the job's
// other processes. The file's mode tells which it is.
enum class JobFileMode : uint16_t {
  kOriginal = 0600,
  kForALostOne = 0700,
  kForAGuest = 0710,  // The original is in another scope.
};
// A directory beside a job's file, with an empty file for each thing that `run --native` notes.
inline std::string NotesNameOf(const std::string& job_file) { return job_file + ".notes"; }
bool IsNotesName(std::string_view leaf);
// A client makes its journal or job file under this name, and renames it when it is whole.
inline std::string DraftNameOf(const std::string& leaf) { return "." + leaf; }
bool IsDraftName(std::string_view leaf);

// An empty file, by which a client that cannot get into its scope says that a record of its may be
// lost. It lies in /dev/shm itself, where it can be made with no rights and no descriptor.
std::string LossNotePath(std::string_view scope_name, const ProcessKey& client);

// Whether the scope has a database, a journal or a job file.
bool HasRecords(const OwnedDir& scope);
bool HasJournals(const OwnedDir& scope);

}  // namespace shmwarden
