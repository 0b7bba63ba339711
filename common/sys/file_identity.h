// The identity of an object in a file system.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/identity.h"
#include "common/sys/file_facts.h"

namespace shmwarden {

// Looks at `path` under `directory`, or at `directory` itself if `path` is empty, and follows no
// final link. With Scheme::kNone it takes the best scheme that the system offers.
Lookup IdentifyAt(int directory, const char* path,
                  Identity::Scheme scheme = Identity::Scheme::kNone);

inline Identity IdentityOf(int fd) { return IdentifyAt(fd, "").identity; }
// What IdentifyAt gives if one system call will do, and else not known. That call writes `mount`.
Identity IdentityByFullHandle(int directory, const char* path, int* mount);

// For a full handle that has come from elsewhere.
Identity IdentityOfHandle(int type, std::string_view bytes);

// Whether this process may ask for handles at all. A file system can still have none.
bool HasFileHandles();

// Whether a later file could have the identity of this open one: its file system uses numbers
// again, and has neither handles that are known to be unique nor birth times.
bool MayRepeat(int file, Identity::Scheme scheme);

enum class Match : uint8_t {
  kSame,
  kMayBeLater,  // It has that identity, which may repeat.
  kNotThere,    // Where identities repeat, a look a moment later can find a successor with it.
  kCannotTell,  // errno says why.
};
// Whether `path` under `directory` is that very file. All is asked of one open file, so the answer
// is sound even if the name changes hands meanwhile.
Match MatchAt(int directory, const char* path, const Identity& identity);
// Whether a file of a later tmpfs could have that identity. `pinned` is a file whose own file
// system is known not to have been replaced.
bool MayRepeatAfterRemount(const Identity& identity, const struct statx& pinned);

enum class Unlinked : uint8_t {
  kDone,
  kNotThere,  // It is gone, or the name is another object's.
  kFailed,    // errno says why. That includes an object that cannot be identified.
};
// Removes the name only if it still leads to that object. Linux cannot make the two one step, so
// the check is the system call just before the unlink. `flags` are those of unlinkat.
Unlinked UnlinkIfSame(int directory, const char* path, const Identity& identity, int flags = 0);

}  // namespace shmwarden
