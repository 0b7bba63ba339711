// Non-blocking Unix stream sockets.
#pragma once

#include <sys/socket.h>

#include <string>

#include "common/sys/owned_dir.h"

namespace shmwarden {

// Empty on failure, with errno set: EAGAIN if the listener's queue is full.
Fd ConnectTo(const OwnedDir& directory, const std::string& leaf);
// For a listener that is not our own user's.
Fd ConnectToPath(const std::string& path);
// Replaces whatever has that name.
Result<Fd> ListenAt(const OwnedDir& directory, const std::string& leaf);

// An abstract name is in no directory, so it goes with its process and anyone can take it.
// Both are empty on failure.
Fd ConnectToAbstract(const std::string& name);
Fd ListenAtAbstract(const std::string& name);

// Empty if no client is waiting, with errno set.
Fd Accept(const Fd& listener);
// Who is at the other end, as the kernel vouches. The uid is -1 if it does not say, and the pid is
// 0 for a process in a pid namespace that we cannot see.
ucred PeerOf(const Fd& socket);

// As `send`, and passes that descriptor along unless it is negative.
ssize_t SendWith(const Fd& socket, std::string_view bytes, int enclosed);

// Whether the other end has closed it, so that all it sent can be read now.
bool HasHungUp(const Fd& socket);

}  // namespace shmwarden
