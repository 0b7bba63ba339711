// A process's clients: one for each user that it has made objects as.
//
// A tracker removes only its own user's objects. So a root program that drops its rights needs the
// new user's tracker for what it makes from then on, while its first journal must stay for what it
// made before. Nearly every process has just the one client.
#pragma once

#include <unistd.h>

#include <optional>
#include <vector>

#include "libclient/link/client.h"

namespace shmwarden {

class Clients {
 public:
  // The one that has last been chosen for a claim.
  Client& current() { return *current_; }
  // Before a claim, chooses the client of this process's present user, if one can be started.
  void FollowUser();
  bool HasSeveral() const { return !others_.empty(); }

  // For a change about an object that any of the trackers may have.
  Status SendToAll(const Change& change);
  // These two keep all the clients in one job.
  Result<int> JobDescriptorForWorkers();
  Status JoinJob(int fd);

  void SwitchOff() noexcept;
  void AfterFork();

 private:
  Client* StartAnother();

  Client first_;
  Client* current_ = &first_;
  // None is ever destroyed: its locks must last as long as the process.
  std::vector<Client*> others_;
  std::optional<uid_t> refused_user_;
  // Any other user's number changes only with a user namespace, and is still the same user.
  bool began_as_root_ = getuid() == 0 || geteuid() == 0;
};

}  // namespace shmwarden
