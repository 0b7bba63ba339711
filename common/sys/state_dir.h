// Where one scope's tracker and its clients meet: the directory ROOT/SCOPE, private to the user.
//
// A StatePlace is only the address, and can be kept for ever. A StateDir is the directory itself,
// open and checked, and nothing is read or removed in any other way. A client opens it for one
// operation, since its program may close any descriptor. The tracker keeps it open.
//
// The usual root has a name that anyone can guess, in a directory where anyone can write. If
// another user has taken it, the root is ROOT.fallback-N: the one of those that is ours, or else
// the first that is free. That stays in use when the other user has gone.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "common/sys/owned_dir.h"

namespace shmwarden {

// What is in a scope's directory.
namespace state_file {
inline constexpr const char* kJournals = "journals";
inline constexpr const char* kJobs = "jobs";
inline constexpr const char* kSocket = "socket";
// SQLite keeps more files beside it, whose names begin with this one.
inline constexpr const char* kDatabase = "state.db";
inline constexpr const char* kLog = "tracker.log";
inline constexpr const char* kOlderLog = "tracker.1.log";
// Held by the client that is starting a tracker.
inline constexpr const char* kStartLock = "start.lock";
// The running tracker holds it, and touches it each second.
inline constexpr const char* kTrackerLock = "tracker.lock";
// Shared by the clients that have no journal to show that they live.
inline constexpr const char* kClientsLock = "clients.lock";
// Notes of the machine that the scope is on, and of a pid namespace from which it has been seen.
inline constexpr const char* kOrigin = "origin";
inline constexpr const char* kSeenFrom = "seen-from";
// Exists if another scope's tracker has taken over what it could, and left the rest.
inline constexpr const char* kPartlySwept = "partly-swept";
// Exists in a private scope that a process has had to move to.
inline constexpr const char* kChosen = "chosen";
// Exists if the last tracker was not killed.
inline constexpr const char* kCleanExit = "clean-exit";
}  // namespace state_file

struct StateDir {
  // Makes the directories that it lacks.
  static Result<StateDir> Complete(OwnedDir scope, Fd lock);

  OwnedDir scope;
  OwnedDir journals;
  OwnedDir jobs;
  // On the scope. Those who work in it share it, and one who sweeps it has it alone.
  Fd lock;
};

class StatePlace {
 public:
  using ScopeVisitor = std::function<void(const OwnedDir& root, OwnedDir scope)>;

  // Under SHMWARDEN_DIR, or /dev/shm/.shmwarden-UID. It changes nothing there.
  //
  // Processes share a scope if they share their pids, their System V objects and /dev/shm. There is
  // also a private scope for each mount namespace, which is for a process that the shared scope's
  // tracker cannot look into. Release 0.1 has only those, so it is also used if it was there first.
  static StatePlace OfThisProcess();
  // The usual root of that place. Unlike OfThisProcess, it never lists a directory.
  static std::string UsualRoot();
  // These three are for a place from OfThisProcess.
  StatePlace Private() const;
  bool IsPrivate() const { return scope_name_ == private_name_; }
  // That place, if this process could belong to its scope.
  std::optional<StatePlace> MoveTo(const StatePlace& other) const;
  // From the path of a scope's directory, be it under the usual root or a fallback.
  static StatePlace OfScope(const std::string& path);

  // These three fail with ENOENT if there is none, and with kForbidden if it cannot be trusted.
  Result<OwnedDir> OpenRoot() const;
  Result<OwnedDir> OpenScope() const;
  Result<OwnedDir> OpenChild(const char* leaf) const;
  // Makes what is missing. While the result is open, no tracker sweeps the scope as abandoned.
  Result<StateDir> Enter() const;
  // Whether a client that came now would still arrive in that directory.
  bool LeadsTo(const StateDir& dir) const;

  // The user's other scopes, such as other containers on this /dev/shm, but not those of other
  // machines.
  void ForEachOtherScope(const ScopeVisitor& visit) const;
  // How many it leaves out.
  size_t CountScopesElsewhere() const;
  // The part of the scope's name that stands for its pids.
  std::string_view pid_part() const;
  // Whether the pids of that scope mean the same here.
  bool SharesPidsWith(const OwnedDir& other) const;
  // Whether to remove that path would take any tracker's state, or this one's root, along.
  bool IsOrHoldsState(const std::string& path) const;

  // The root that is in use, or that would be.
  std::string FindRoot() const;
  const std::string& usual_root() const { return usual_root_; }
  // False in a process that has changed its user since it chose this place.
  bool IsOurUsers() const;
  uid_t user() const { return user_; }
  const std::string& scope_name() const { return scope_name_; }
  std::string usual_path() const { return usual_root_ + "/" + scope_name_; }

 private:
  StatePlace(std::string usual_root, std::string scope_name);
  bool MayFallBack() const;
  void ForEachOtherScopeOfAnyMachine(const ScopeVisitor& visit) const;

  std::string usual_root_;
  std::string scope_name_;
  std::string shared_name_;
  std::string private_name_;
  uid_t user_;
};

}  // namespace shmwarden
