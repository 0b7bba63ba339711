// One thread's turn with the process's client. A fork waits for the turn to end.
#pragma once

#include "libclient/link/clients.h"

namespace shmwarden {

class Session {
 public:
  // No other may be open on this thread.
  Session();
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Client* operator->() const { return &clients_->current(); }
  Clients& all() const { return *clients_; }

  // True in a signal handler that has interrupted one.
  static bool IsOpenOnThisThread();

 private:
  Clients* clients_;
};

}  // namespace shmwarden
