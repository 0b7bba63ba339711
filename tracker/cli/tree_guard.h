// `run --kill-tree`.
#pragma once

#include <sys/types.h>

#include <functional>

namespace shmwarden {

// As RunAndWatch, but when `child` or this process ends, all that `child` has started is ended too.
//
// A guard stands between the two. It is a subreaper, so no descendant can get away by a new session
// or a double fork. It has its own process group, so a SIGKILL for ours leaves it to do its work.
int RunAndEndTree(const std::function<int()>& child, const std::function<void(pid_t)>& after_fork);

}  // namespace shmwarden
