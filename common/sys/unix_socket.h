// Non-blocking Unix stream sockets, at paths of any length.
#pragma once

#include <string>

#include "common/sys/fd.h"

namespace shmwarden {

// Empty on failure, with errno set: EAGAIN if the listener's queue is full.
Fd ConnectTo(const std::string& path);

// Replaces whatever is at `path`. REQUIRES: the caller holds the tracker's lock.
Result<Fd> ListenAt(const std::string& path);

}  // namespace shmwarden
