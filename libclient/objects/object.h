// An open object of any kind, as the C interface hands it out.
#pragma once

#include <semaphore.h>

#include <cstdint>
#include <memory>

#include "libclient/objects/create.h"

namespace shmwarden {

enum class Opening : uint8_t { kCreate, kAttach, kCreateOrAttach };

class Object {
 public:
  static Result<std::unique_ptr<Object>> Open(Claim claim, Opening opening, uint64_t size);
  ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // Only if the name is still this object's.
  Status Remove();

  Claim claim;
  bool created = false;
  uint64_t size = 0;
  Fd fd;
  int id = -1;
  void* data = nullptr;
  sem_t* semaphore = nullptr;

 private:
  Object() = default;
  Status Create();
  Status Attach();
  Status Map();
  void Release() const;

  Identity identity_;
  Mapping mapping_;
  bool attached_ = false;
};

// A segment's descriptor, with the same rules as Object::Open.
Result<Fd> OpenSegment(const Claim& claim, Opening opening, uint64_t size, bool& created);

}  // namespace shmwarden
