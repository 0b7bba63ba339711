// Every name at the top of /dev/shm, with its maker where that is known. It looks at no file.
//
// An object belongs to its maker's job cgroup. It also waits for each other job that has opened it
// or has added to it. It is spared for good once a process outside the jobs has written to it,
// added to it or renamed it, since the node could not tell when that one is done with it.
//
// To make a file does not make its content disposable. So one is spared too if it takes the name of
// a file that was no job's, in one step or in two, is named after such a one, or is a link to it.
//
// A record is of a name and an identity together. The kernel reports a hard link as a create, and a
// job that links to a file must not come to own the name that the file had before.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tracker/node/recent_hashes.h"
#include "tracker/node/shm_watch.h"

namespace shmwarden {

// Who has a part in an object. A directory that belongs to a job has one for all that is in it.
struct Sharers {
  std::shared_ptr<JobCgroup> owner;
  std::vector<std::shared_ptr<JobCgroup>> others;
  Spared spared = Spared::kNo;
  uint32_t directories = 0;
};

struct NodeObject {
  Identity identity;
  std::shared_ptr<const Actor> maker;  // Null if it is not known.
  std::shared_ptr<Sharers> sharers;    // Null for nearly all files.

  // These are for one whose maker is known.
  Spared spared() const {
    return sharers && maker->spared == Spared::kNo ? sharers->spared : maker->spared;
  }
  // The first of its jobs that goes on, or null. It must not be spared.
  const JobCgroup* FindLiveJob(SteadyTime events_seen_until) const;
  bool belongs_to_a_job() const { return maker && spared() == Spared::kNo; }
};

class ObjectTable {
 public:
  // Past these a name is kept without its maker, or not at all.
  struct Limits {
    size_t makers_for_a_user = 500'000;
    size_t names = 2'000'000;
  };
  // Says whether that name of /dev/shm leads to that object now.
  using Check = std::function<bool(const std::string& name, const Identity& identity)>;

  ObjectTable(const Identity& top, Check is_there, Limits limits)
      : top_(top), is_there_(std::move(is_there)), limits_(limits) {}

  void Apply(const ShmEvent& event);
  // The user has asked for it, or for something in it, to stay. Unlike a tracker's record, this
  // follows a rename and passes to what replaces the object.
  void Keep(const std::string& name, uint32_t uid);
  // Forgets all records, and returns them, for a rescan to put back those that still hold.
  std::unordered_map<std::string, NodeObject> TakeAll();
  void Put(const std::string& name, NodeObject object);
  // What happens in that directory then counts for the object that has those sharers.
  void PutDirectory(const Identity& directory, const std::shared_ptr<Sharers>& sharers);

  const NodeObject* Find(const std::string& name) const;
  const std::unordered_map<std::string, NodeObject>& all() const { return objects_; }
  size_t CountWithMaker() const;
  // It grows with each change that is worth saving.
  uint64_t version() const { return version_; }

 private:
  struct HashOfIdentity {
    size_t operator()(const Identity& identity) const { return identity.high * 31 + identity.low; }
  };

  void ApplyAtTop(const ShmEvent& event);
  void ApplyInside(const ShmEvent& event);
  void ApplyRename(const ShmEvent& event);
  void RenameToTop(const ShmEvent& event, NodeObject object);
  // Gives one with no maker if the name is not on record as that object's.
  NodeObject Take(const std::string& name, const Identity& identity);
  std::shared_ptr<Sharers> SharersIn(const Identity& directory) const;
  void NoteUse(Sharers& sharers, const ShmEvent& event);
  void NoteNameGoing(const ShmEvent& event, const NodeObject& object);
  bool WasVacatedBy(const JobCgroup& job, const std::string& name) const;
  bool IsLinkToOlderData(const ShmEvent& create) const;
  // A name for that file has gone from a directory that is no job's.
  void SpareLinkTo(const Identity& identity);
  void SpareIfHeir(const std::string& name, NodeObject& object);
  void AddSharer(Sharers& sharers, const std::shared_ptr<JobCgroup>& job);
  void Spare(Sharers& sharers, Spared why);

  const Identity top_;
  const Check is_there_;
  const Limits limits_;
  std::unordered_map<std::string, NodeObject> objects_;
  // Of several names for one file it has the latest, which has taken on what spares the others.
  std::unordered_map<Identity, NodeObject*, HashOfIdentity> by_identity_;
  std::unordered_map<Identity, std::weak_ptr<Sharers>, HashOfIdentity> directories_;
  size_t directories_when_pruned_ = 0;
  // The names that a job has taken from files that were no job's, each with that job.
  RecentHashes vacated_;
  // The identities of files that are no job's and are not in `by_identity_`: those in directories,
  // and those whose name has gone. A removal can be merged into an event before that of a link.
  RecentHashes older_data_;
  std::unordered_map<uint32_t, size_t> makers_by_user_;
  bool lacks_names_ = false;
  uint64_t version_ = 0;
};

}  // namespace shmwarden
