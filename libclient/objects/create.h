// Creates and attaches, tracked so that a kill at any instant leaks nothing.
//
// Each create is put on record as an intent before its name exists. Whatever becomes of the
// tracker, the create itself goes ahead. A create that finds its name taken has the tracker settle
// that name, and tries again if the object was due. Names must have been resolved.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/sys/fd.h"
#include "schema/message.h"

namespace shmwarden {

// Others can make and remove a name between a create and an attach, but not for ever.
inline constexpr int kMostRaces = 1000;

struct Claim {
  Kind kind = Kind::kNone;
  std::string name;
  Lifetime lifetime = Lifetime::kDefault;
  uint16_t flags = 0;
  std::string origin;
};

// "cannot VERB shm '/frames': REASON".
Error Cannot(std::string_view verb, const Claim& claim, int number = errno);
// Whether the name is free, after the tracker has removed its object if that was due.
bool Settle(Kind kind, const std::string& name);
void ReportAttach(const Claim& claim, const Identity& identity);

// As open(2), with any flags.
Result<Fd> OpenTracked(const Claim& claim, int flags, unsigned mode);
// The file gets its name only after `fill`, so nobody sees it half made. Fails with EEXIST, and
// does not settle.
Result<Fd> CreateFilled(const Claim& claim, unsigned mode, const std::function<Status(int)>& fill);
// With its pages reserved. ENOSPC comes with the sizes.
Result<Fd> CreateReserved(const Claim& claim, uint64_t bytes);
// Ready for sem_open. glibc's own create leaves a temporary file behind when it is killed.
Status CreateSemaphore(const Claim& claim, unsigned mode, unsigned value);
Status CreateDirectory(const Claim& claim);
// As shmget or semget, with any flags. For IPC_PRIVATE, `claim` gets its name here.
Result<int> GetSysv(Claim& claim, int32_t key, uint64_t size, int flags);
// `give_name` links or renames the object with that identity into place.
Status CreateByNaming(const Claim& claim, const Identity& identity,
                      const std::function<bool()>& give_name);

}  // namespace shmwarden
