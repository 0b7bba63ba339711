// Tells a signal that was for this process alone from one that its neighbours have had too.
//
// Schedulers and shells signal a whole group or cgroup. A parent that passed such a signal on would
// make it two, and many programs take a second SIGTERM for an order to quit without saving. Nothing
// in a signal says who else has had it, so the probe is an idle process that stands where the
// program does.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/sys/fd.h"

namespace shmwarden {

class SignalProbe {
 public:
  // Under a helper that passes on all that it gets, one signal can come to us by both routes.
  enum Route : uint32_t { kDirect, kRelayed };

  // REQUIRES: no other thread, and the signals in question are blocked. If no process can be
  // started, the answer below is always no.
  SignalProbe();
  ~SignalProbe();
  SignalProbe(const SignalProbe&) = delete;
  SignalProbe& operator=(const SignalProbe&) = delete;

  // For a signal that we have just had. It can take a moment to tell.
  bool HasAlsoReached(pid_t program, int number, Route route) const;
  // The same for the group that the probe is in, wherever the program is by now.
  bool HasReachedGroup(int number, Route route) const;
  bool HasBeenKilled() const;
  // Whether /proc shows that this process has no child but the probe.
  bool IsOnlyChild() const;
  // For each child that our caller reaps.
  void NoteReaped(pid_t child);

 private:
  bool Ask(int number, Route route) const;

  pid_t pid_ = -1;
  Fd socket_;
};

}  // namespace shmwarden
