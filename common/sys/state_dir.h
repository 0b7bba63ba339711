// Where one scope's tracker and its clients meet: ROOT/SCOPE, private to the user.
#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/sys/fd.h"

namespace shmwarden {

class StateDir {
 public:
  StateDir() = default;
  StateDir(std::string root, const std::string& scope)
      : root_(std::move(root)), path_(root_ + "/" + scope) {}

  // Under SHMWARDEN_DIR, or /dev/shm/.shmwarden-UID. Touches nothing.
  static StateDir OfThisProcess();

  // Fails if the root or the scope is a link, someone else's, or open to others; with ENOENT if it
  // does not exist.
  Status Check() const;
  // Makes what is missing. While the result is open, no tracker sweeps the scope as abandoned.
  Result<Fd> Enter() const;

  std::vector<StateDir> OtherScopes() const;
  // Whether the pids of that scope mean the same here.
  bool SharesPidsWith(const StateDir& other) const;

  const std::string& root() const { return root_; }
  const std::string& path() const { return path_; }
  std::string socket() const { return path_ + "/socket"; }
  std::string database() const { return path_ + "/state.db"; }
  std::string log() const { return path_ + "/tracker.log"; }
  std::string journals() const { return path_ + "/journals"; }
  std::string jobs() const { return path_ + "/jobs"; }
  std::string start_lock() const { return path_ + "/start.lock"; }
  // The running tracker holds it, and touches it each second.
  std::string tracker_lock() const { return path_ + "/tracker.lock"; }
  // Shared by the clients that have no journal to show that they live.
  std::string clients_lock() const { return path_ + "/clients.lock"; }
  // Exists if the last tracker was not killed.
  std::string clean_exit() const { return path_ + "/clean-exit"; }

 private:
  std::string root_;
  std::string path_;
};

}  // namespace shmwarden
