// What holds `clean` back from a file that no rule reclaims, which it would otherwise take as left.
//
//   Spared: it may be the only copy of older data, or of what is kept. Only its own user's glob
//           takes it.
//   Saved:  it has come by a rename or a link, which is how programs save what is to last. Any glob
//           takes it, and so does the node, as they would if the program had not been wrapped.
#pragma once

#include <optional>

#include "libclient/seen/verdict.h"

namespace shmwarden {

// For a new file. It knows nothing of a name that was removed first.
bool MayHoldOlderData(const Run& run, const Place& place, Making making);
// Just before a rename or a link. `verdict` is for `to`, and `from` is as in Witness::Move.
void GuardWhatMoves(const Run& run, const std::optional<Place>& from, const Place& to,
                    bool is_rename, Verdict& verdict);
// Whether `shmwarden keep` has been given that entry of /dev/shm, or the one that it lies in, or
// anything else in that.
bool HasKeptName(const Place& place);

}  // namespace shmwarden
