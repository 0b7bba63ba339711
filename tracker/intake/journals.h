// Reads the journals of one scope. They stay mapped, so they outlast a deletion of the directory.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "common/sys/owned_dir.h"
#include "schema/journal_format.h"
#include "tracker/intake/guarded_mapping.h"
#include "tracker/intake/mount_views.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class Journals {
 public:
  Journals(const OwnedDir& directory, MountViews& views) : directory_(directory), views_(views) {}

  // Does nothing for a file that is known already. `cursor` is how far the store has applied it.
  void Add(const std::string& leaf, uint64_t cursor = 0);
  void AddAll(const Cursors& cursors = {});
  bool HasFile(const std::string& leaf) const;
  // Of that image, or without one of the whole process.
  bool HasAnyOf(const ProcessKey& process, std::optional<uint64_t> image = {}) const;
  // Whether that image has one that has not been deleted.
  bool HasAnyInPlace(const Image& image) const;
  JournalState StateOf(const Image& image) const;
  // Whether it has one that no tracker has left behind at its exit.
  bool HasWatchedOne(const ProcessKey& process) const;
  // Someone may have deleted the file, or cut it short.
  void Inspect(const std::string& leaf);
  // True once after a journal has been found deleted. A successor takes a cursor without its file
  // for lost records, so the erasure of this one's must not wait.
  bool TakeDeleted() { return std::exchange(has_deleted_, false); }
  void Read(SteadyTime cutoff, Records& records, Cursors& moved);

  // The journal has been closed, which an exec also does.
  void Suspect(const std::string& leaf);
  void SuspectAll();
  bool HasSuspects() const { return !suspects_.empty(); }
  // Adds the writers whose journals are unlocked though they live.
  void FindExecs(std::vector<Image>& execs);

  // Something has ended. The next two fail a check until there has been another Read.
  void RequireRead() { owes_read_ = true; }
  // As a record with no time.
  std::optional<Records::Entry> IntentOf(const Image& image) const;
  void Finish(const ProcessKey& process, std::optional<uint64_t> image);

  void Release(Cursors& moved);
  bool IsCrowded() const;
  // So that each writer's next call starts another tracker.
  void MarkReaderGone();
  // Says whether a tracker would see their writers' execs.
  void MarkWatched(bool is_watched);
  // Keeps the rings out of the tracker's resident memory.
  void DropPages();
  const OwnedDir& directory() const { return directory_; }
  bool empty() const { return files_.empty(); }

 private:
  using Key = std::tuple<ProcessKey, uint64_t, uint32_t>;
  struct File {
    journal::FileName name;
    GuardedMapping mapping;
    journal::Header* header = nullptr;  // Null if the file is too short to have one.
    journal::Ring ring;
    uint64_t read = 0;
    uint64_t view = kUnknownView;
    bool lost_records = false;
    // Some of it cannot be read. Its writer may not know, so it loses records until it lets go.
    bool damaged = false;
    bool deleted = false;
    bool finished = false;
    bool resident = false;
  };

  static Key KeyOf(const journal::FileName& name) {
    return {name.process, name.image, name.sequence};
  }
  // The range of `files_` for that image, or without one for the whole process.
  static auto FilesOf(auto& files, const ProcessKey& process, std::optional<uint64_t> image = {}) {
    return std::pair(files.lower_bound({process, image.value_or(0), 0}),
                     files.upper_bound({process, image.value_or(UINT64_MAX), UINT32_MAX}));
  }
  // False if it cannot be read at all, by this release or for now.
  static bool Map(int fd, File& file);
  void Inspect(File& file);
  void ReportDamage(File& file, Records& records);
  void ReadFile(File& file, SteadyTime cutoff, Records& records, Cursors& moved);

  const OwnedDir& directory_;
  MountViews& views_;
  std::map<Key, File> files_;
  std::vector<Records::NewWriter> new_writers_;
  std::set<Key> unreleased_;
  std::map<Key, int> suspects_;  // How many more looks each is worth.
  std::set<ProcessKey> unreadable_;
  bool owes_read_ = false;
  bool has_deleted_ = false;
};

}  // namespace shmwarden
