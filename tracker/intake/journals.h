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
#include "tracker/intake/sources.h"

namespace shmwarden {

class Journals {
 public:
  explicit Journals(const OwnedDir& directory) : directory_(directory) {}

  // Does nothing for a file that is known already. `cursor` is how far the store has applied it.
  void Add(const std::string& leaf, uint64_t cursor = 0);
  void AddAll(const Cursors& cursors = {});
  bool HasFile(const std::string& leaf) const;
  void Read(SteadyTime cutoff, Records& records, Cursors& moved);

  // The journal has been closed, which an exec also does.
  void Suspect(const std::string& leaf);
  void SuspectAll();
  bool HasSuspects() const { return !suspects_.empty(); }
  // Adds the writers whose journals are unlocked though they live.
  void FindExecs(std::vector<Image>& execs);

  // Something has ended. The next two fail a check until there has been another Read.
  void RequireRead() { owes_read_ = true; }
  std::optional<op::Intend> IntentOf(const Image& image) const;
  void Finish(const ProcessKey& process, std::optional<uint64_t> image);

  void Release(bool commit_is_durable, Cursors& moved);
  // So that each writer's next call starts another tracker.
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

  static Key KeyOf(const journal::FileName& name) {
    return {name.process, name.image, name.sequence};
  }
  void ReadFile(File& file, SteadyTime cutoff, Records& records, Cursors& moved);

  const OwnedDir& directory_;
  std::map<Key, File> files_;
  std::vector<Records::NewWriter> new_writers_;
  std::set<Key> unreleased_;
  std::map<Key, int> suspects_;  // How many more looks each is worth.
  bool owes_read_ = false;
};

}  // namespace shmwarden
