// How each row is read from its table and written to it. schema/migrations defines the tables.
#pragma once

#include <cstdint>
#include <string>

#include "schema/rows.h"
#include "tracker/store/sqlite.h"

namespace shmwarden::tables {

// Each table has the SQL that reads it, in the order that RowSink promises, and the SQL that Put
// runs. A word that cannot be read never makes an object due.
struct Jobs {
  static const char* const kSelect;
  static const char* const kPut;
  static JobRow Read(Statement& row);
  static Status Put(Statement& put, const JobRow& job);
};

struct Processes {
  static const char* const kSelect;
  static const char* const kPut;
  static ProcessRow Read(Statement& row);
  static Status Put(Statement& put, const ProcessRow& process);
};

struct Resources {
  static const char* const kSelect;
  static const char* const kPut;
  // A row that makes no sense comes back with Kind::kNone.
  static ResourceRow Read(Statement& row);
  static Status Put(Statement& put, const ResourceRow& resource);
};

struct Holds {
  static const char* const kSelect;
  static const char* const kPut;
  static HoldRow Read(Statement& row);
  static Status Put(Statement& put, const HoldRow& hold);
};

struct History {
  static const char* const kSelect;  // With the parameters of a HistoryFilter.
  static const char* const kPut;
  static HistoryRow Read(Statement& row);
  static Status Put(Statement& put, const HistoryRow& entry);
};

}  // namespace shmwarden::tables
