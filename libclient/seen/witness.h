// Puts on record what a program under a run does to objects that it never registers.
//
// The preload library hands in the program's call, and a Witness makes it, so the object is exactly
// what the program would have made. If a Witness does nothing, the preload library makes the call
// itself. None of these may be called with a session open.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "libclient/objects/create.h"
#include "libclient/seen/verdict.h"
#include "schema/made_list.h"

namespace shmwarden {

// The shim gives this. It opens the job of this Python, and says whether there is one.
void SetPythonJobOpener(bool (*open)());

class Witness {
 public:
  // Makes the program's call, such that it fails if the name is taken. It returns the object's
  // descriptor or its id, 0 if it has neither, and -1 with errno set.
  using Call = std::function<int()>;
  struct Creation {
    Making making;
    bool gives_descriptor = false;
    bool can_reopen = false;  // It would do if the program opened an empty file of that name.
    std::optional<OpenOptions>
        semaphore;  // Its value and its mode, for one that sem_open is to make.
  };
  enum class Outcome : uint8_t {
    kAsCalled,    // If the call has not been made, or has failed, the program's own is next.
    kReadyToOpen  // The object is there and is the program's, and only needs to be opened.
  };

  // `lifetime` is for what --native claims.
  Witness(const Run& run, Lifetime lifetime) : run_(run), lifetime_(lifetime) {}

  Outcome Create(Place place, const Creation& creation, const Call& call) const;
  // After a call that has chosen the name itself. `result` is what that gave.
  void NoteCreated(Place place, const Creation& creation, int result) const;
  void NoteAttached(Place place, const Creation& creation, int result) const;
  // Before the call.
  void NoteRemoval(const Place& place) const;
  // `from` is nothing for a file that has no name yet, and `identity` is that of what is moved.
  void Move(const std::optional<Place>& from, const Identity& identity, const Place& to,
            bool is_rename, const Call& call) const;

 private:
  std::vector<MadeList> ListsAbove(const Place& place) const;
  Verdict JudgeNew(const Place& place, Making making) const;
  Claim ClaimFor(const Place& place, const Verdict& verdict) const;
  bool IsListed(const Place& place, const Verdict& verdict) const;
  void StartList(const Place& place, const Verdict& verdict, const Identity& identity) const;
  void Record(const Place& place, const Verdict& verdict, const Identity& identity) const;
  // Says whether the call has made the object, and if so gives its identity.
  bool Make(Place& place, const Verdict& verdict, const Creation& creation, const Call& call,
            Identity& identity) const;
  void NoteGoing(const Place& place, bool is_removal) const;
  bool IsOurs(const Place& place) const;

  const Run& run_;
  Lifetime lifetime_;
};

}  // namespace shmwarden
