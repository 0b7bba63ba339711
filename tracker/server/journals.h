// Reads the journals of one scope.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "common/sys/fd.h"
#include "schema/journal_format.h"
#include "tracker/core/core.h"
#include "tracker/server/storage.h"
#include "tracker/server/system_host.h"

namespace shmwarden {

// The kernel reports a close a moment before it drops the lock.
inline constexpr int kLooksAfterClose = 6;

class Journals {
 public:
  Journals(std::string directory, Core& core, SystemHost& host, Storage& storage)
      : directory_(std::move(directory)), core_(core), host_(host), storage_(storage) {}

  // Does nothing for a file that is known already. `cursor` is how far the store has applied it.
  void Add(const std::string& leaf, uint64_t cursor = 0);
  // Applies all records written up to `cutoff`, on the monotonic clock, in the order of their
  // times.
  void Apply(SteadyTime cutoff);

  // The journal has been closed, which an exec also does.
  void Suspect(const std::string& leaf);
  void SuspectAll();
  bool HasSuspects() const { return !suspects_.empty(); }
  // The writers whose journals are unlocked though they live.
  std::vector<journal::FileName> FindExecs();

  // These hand the core the create that was under way, and then the ending.
  // REQUIRES: Apply has run since the ending was seen.
  void EndProcess(const ProcessKey& process);
  void EndImage(const journal::FileName& writer);

  // After a commit: gives room back to the writers, and removes finished files.
  void Release();
  void MarkReaderGone();
  // Keeps the rings out of the tracker's resident memory.
  void DropPages();
  bool empty() const { return files_.empty(); }

 private:
  using Key = std::tuple<ProcessKey, uint64_t, uint32_t>;
  struct File {
    journal::FileName name;
    Mapping mapping;
    journal::Header* header = nullptr;  // Null if the file is too short to have one.
    journal::Ring ring;
    uint64_t read = 0;
    bool lost_records = false;
    bool finished = false;
    bool resident = false;
  };
  struct Entry {
    ProcessKey sender;
    journal::Record record;
  };

  static Key KeyOf(const journal::FileName& name) {
    return {name.process, name.image, name.sequence};
  }
  std::string PathOf(const File& file) const { return directory_ + "/" + ToText(file.name); }
  void Read(File& file, SteadyTime cutoff, std::vector<Entry>& entries);
  void Finish(const ProcessKey& process, std::optional<uint64_t> image);

  std::string directory_;
  Core& core_;
  SystemHost& host_;
  Storage& storage_;
  std::map<Key, File> files_;
  std::set<Key> unreleased_;
  std::map<Key, int> suspects_;  // How many more looks each is worth.
};

}  // namespace shmwarden
