// Where the engine keeps its records. The table in memory is the truth, so when the store is lost
// it starts again empty, and is then written anew.
#pragma once

#include <vector>

#include "tracker/store/store.h"

namespace shmwarden {

class Storage {
 public:
  struct Loaded {
    Cursors cursors;
    bool whole = true;  // False if damage cut the rows short.
  };

  virtual ~Storage() = default;

  // Fails only if there is a database that must not be replaced.
  virtual Result<Loaded> Load(RowSink& sink) = 0;
  // All of it or none of it.
  virtual Status Commit(const Batch& batch) = 0;
  virtual Result<std::vector<HistoryRow>> History(const HistoryFilter& filter) = 0;
  // True once after it has started again empty.
  virtual bool TakeEmptied() = 0;
  // Whether what it commits will outlast this process.
  virtual bool IsDurable() const = 0;
};

}  // namespace shmwarden
