// The names of the files in a scope's directory. The tracker removes only those that it can read as
// its own, so a file that someone else has put there is safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/sys/owned_dir.h"
#include "schema/model.h"

namespace shmwarden {

bool IsJournalName(std::string_view leaf);
bool IsJobFileName(std::string_view leaf);

// A link beside a guest's copy to the job's first file, where the guest could make one.
inline std::string FirstFileNameOf(const std::string& job_file) { return job_file + ".first"; }
bool IsFirstFileName(std::string_view leaf);

struct JobFileAddress {
  std::string scope;  // Its path, as the process that made the file saw it.
  JobId job = 0;
};
// Both give nothing for what is no job file. It may be deleted, or in memory.
std::optional<JobFileAddress> AddressOfJobFile(std::string_view path);
std::optional<JobFileAddress> AddressOfJobFile(int fd);
// The name by which it was opened, though it may have others.
bool HasLostItsName(int fd);

// A directory beside a job's file, with an empty file for each thing that its run notes.
inline std::string NotesNameOf(const std::string& job_file) { return job_file + ".notes"; }
bool IsNotesName(std::string_view leaf);
// The MadeList of the directory that has that identity. It lies beside the job files.
std::string MadeListNameOf(const Identity& directory);
bool IsMadeListName(std::string_view leaf);
// A client makes its journal, job file or flag under this name, and renames it when it is whole.
inline std::string DraftNameOf(const std::string& leaf) { return "." + leaf; }
bool IsDraftName(std::string_view leaf);

// An empty file, by which a client that cannot get into its scope says that a record of its may be
// lost. It lies in /dev/shm itself, where it can be made with no rights and no descriptor.
std::string LossNotePath(std::string_view scope_name, const ProcessKey& client);

// A file beside the journals, which a client without a journal keeps mapped. It says the same as a
// note once it is raised, which is when its modification time is no longer zero.
std::string LossFlagNameOf(const ProcessKey& client);
// Nothing for another name.
std::optional<ProcessKey> ClientOfLossFlag(std::string_view leaf);

// Whether the scope has a database, a journal or a job file. A run's own file says nothing, so a
// few of those do not count: a run that makes no object needs no tracker.
bool HasRecords(const OwnedDir& scope);
bool HasJournals(const OwnedDir& scope);

}  // namespace shmwarden
