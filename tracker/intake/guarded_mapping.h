// A mapping of a file that someone may cut short at any instant, even while it is being read.
#pragma once

#include <cstddef>
#include <utility>

#include "common/sys/fd.h"

namespace shmwarden {

// A page that has been cut off reads as zeros, where it would be a SIGBUS. This takes a signal
// handler, so it is not for the client library, and all of these must be used by one thread.
class GuardedMapping {
 public:
  GuardedMapping() = default;
  // Shared and writable. Empty on failure.
  GuardedMapping(int fd, size_t bytes);
  GuardedMapping(GuardedMapping&&) noexcept = default;
  GuardedMapping& operator=(GuardedMapping other) noexcept {
    std::swap(mapping_, other.mapping_);
    return *this;
  }
  ~GuardedMapping();

  char* data() const { return mapping_.data(); }
  size_t size() const { return mapping_.size(); }
  explicit operator bool() const { return static_cast<bool>(mapping_); }
  // Whether zeros have stood in for any of it.
  bool HasLostPages() const;

 private:
  Mapping mapping_;
};

}  // namespace shmwarden
