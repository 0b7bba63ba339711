// This process's place among its program's others, and the lifetime that follows for its objects.
//
// Under the stock tracker all lasts until the last process that shares the tracker has gone. Here
// an object goes with its creator, unless a process that would have shared the tracker may still
// want it. docs/lifetimes.md lists those cases, and each has its function here.
//
// Finalizers, signal handlers and other threads call in at any time, so there is no lock.
#pragma once

#include <cstdint>

namespace shmwarden::python::family {

enum class Tracker : uint8_t { kUndecided, kOurs, kStock };
// The first choice stands, and is what `ChooseTracker` returns.
Tracker ChooseTracker(Tracker wanted);
Tracker ChosenTracker();

// Has this process's forks and its exit heeded from now on. False if SHMWARDEN_LIFETIME is set
// to no lifetime's name, in which case the usual rules hold.
bool Begin();

// The options for an object that this process is about to create or register.
unsigned Claim(int kind);
// By now the stock tracker would be running, and forks would inherit it.
void NoteUseOfTracker();

// A new descriptor of the job's file, or a negative number.
int OpenJob();
// A parent has passed on its tracker's descriptor. False if that is a stock one.
bool Join(int fd);
void ShareSemaphore(const char* name);

enum class Fork : uint8_t {
  kRaw,     // The child may be a daemon, whose parent is about to exit unannounced.
  kWorker,  // Its parent will say so if it leaves.
  kExec,    // The child runs another program at once.
};
// What this thread's next fork is for. Any later one is raw again.
void Expect(Fork fork);
void AnnounceExit(int status);

}  // namespace shmwarden::python::family
