// Which rule decides about an object that has been seen. docs/rules.md has the order.
#pragma once

#include <cstdint>
#include <optional>

#include "libclient/seen/place.h"
#include "schema/catalogue.h"

namespace shmwarden {

// How a name has come to be.
struct Making {
  enum Way : uint8_t {
    kOpen,       // Or any other call that is given the whole path.
    kByName,     // By shm_open, sem_open or their like.
    kTemporary,  // By mkstemp or mkdtemp.
    kRenameOrLink
  };
  Way way = kOpen;
  bool is_exclusive = true;  // The program's own call fails if the name is taken.
};

struct Verdict {
  Fate fate = Fate::kNone;                // With none, the object is not even recorded.
  std::optional<Rule::Source> rule;       // Nothing if the catalogue or no rule at all has decided.
  const CatalogueEntry* entry = nullptr;  // It can have one whichever has decided.
  bool is_saved = false;                  // As in a Ruling.

  bool Removes() const { return Goes(fate); }
};

// No session may be open.
Verdict Judge(const Run& run, const Place& place, Making making = {});
// Whether a rule of the user's own reclaims a directory at that path.
bool ReclaimsDirectory(const Run& run, const std::string& path);
// Whether a rule would keep something in the directory at `from`, if that were at `to`.
bool WouldHoldKept(const Run& run, const std::string& from, const std::string& to);
// Whether a directory above it would take it along unasked, since that has no MadeList.
bool IsInUnlistedDirectory(const Run& run, const Place& place);

}  // namespace shmwarden
