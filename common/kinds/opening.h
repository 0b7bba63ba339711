// What a kind is given to create an object or attach to it, and what it hands back.
#pragma once

#include <semaphore.h>
#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "common/base/identity.h"
#include "common/kinds/object_name.h"
#include "common/sys/fd.h"

namespace shmwarden {

struct OpenOptions {
  // Bytes, the first value of a semaphore, or the number of semaphores in a set.
  uint64_t size = 0;
  unsigned mode = 0600;
  bool ignores_umask = false;
  // Where we stand in for a program's own shm_open: the flags that it gave. The
  // object is then made just as that call would have made it.
  std::optional<int> call_flags;

  // For a new object that is open as `fd`. False with errno set.
  bool UndoUmask(int fd) const { return !ignores_umask || fchmod(fd, mode) == 0; }
};

// A kind fills in the members that it has a use for.
struct OpenObject {
  ObjectName object;  // A nameless object gets its name here when it is created.
  Identity identity;
  bool is_read_only = false;  // The caller sets this before an attach.
  uint64_t size = 0;
  Fd fd;
  int id = -1;
  void* data = nullptr;
  sem_t* semaphore = nullptr;

  // "cannot VERB shm '/frames': REASON".
  Error Cannot(std::string_view verb, int number = errno) const;
};

// Stands around the one system call that makes a name appear, so that a kill at any instant of a
// create leaves a record of it. That call is a Step, which returns false with errno set.
class CreateGuard {
 public:
  using Step = std::function<bool()>;

  // For an object that is whole and has its identity, and only lacks its name.
  virtual Status GiveName(const Step& link) = 0;
  // For one that comes into being with its name. The step fills in the identity. If the name is
  // taken by an object that is due, that is removed and the step is tried again.
  virtual Status MakeInPlace(const Step& make) = 0;
  // For a nameless one, whose step also fills in the name.
  virtual Status MakeNameless(const Step& make) = 0;
  // For a file under a name that nobody else uses, which is to go if this process dies. The step
  // fills in its identity, and the caller says when it has unlinked it.
  virtual Status MakeDraft(OpenObject& draft, const Step& make) = 0;
  virtual void ForgetDraft(const OpenObject& draft) = 0;

  // Has the object under the name removed if it is due, and says whether the name is now free.
  virtual bool ClearName() = 0;
  // Has all that is due removed.
  virtual void MakeRoom() = 0;

 protected:
  ~CreateGuard() = default;
};

}  // namespace shmwarden
