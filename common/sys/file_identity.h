// The identity of an object in a file system.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>

#include "schema/model.h"

namespace shmwarden {

// Looks at `path` under `directory`, or at `directory` itself if `path` is empty, and follows no
// final link. With Scheme::kNone it takes the best scheme that the system offers.
Lookup IdentifyAt(int directory, const char* path,
                  Identity::Scheme scheme = Identity::Scheme::kNone);

inline Identity IdentityOf(int fd) { return IdentifyAt(fd, "").identity; }

// Follows the same conventions. Empty on failure, with errno set.
std::optional<struct statx> StatAt(int directory, const char* path);
// 0 where the file system does not say.
SystemTime BirthOf(const struct statx& facts);

}  // namespace shmwarden
