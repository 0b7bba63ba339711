// An open object of any kind, mapped and ready to use, as the C interface hands it out.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "libclient/objects/create.h"

namespace shmwarden {

class Object {
 public:
  explicit Object(ObjectName name) : ops_(OpsOf(name.kind)), opened_{.object = std::move(name)} {}
  // Only unmaps it. A destructor must not fail, so to tell the tracker is left to Close.
  ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  Status Open(Opening opening, const OpenOptions& options, const Claim& claim);
  Status OpenReadOnly(uint64_t least_size);
  // Gives back the attach, if it was one.
  void Close();
  // Only if the name is still this object's.
  Status Remove();
  // Says whether it has. shmwarden.h has the conditions.
  Result<bool> RemoveIfOwner();

  const OpenObject& opened() const { return opened_; }
  bool created() const { return created_; }

 private:
  Status Map(uint64_t least_size);

  const KindOps& ops_;
  OpenObject opened_;
  bool created_ = false;
  bool attached_ = false;
  pid_t untracked_maker_ = 0;  // Who made it, if no tracker could be had then.
};

}  // namespace shmwarden
