// Whether a file near our own can be taken for a part of the same installation.
#pragma once

#include <sys/stat.h>

#include <string>

#include "common/base/result.h"

namespace shmwarden {

class Trust {
 public:
  // `own_file` is the real path of code that is already running. Whoever could have changed that
  // gains nothing by changing its neighbours.
  explicit Trust(const std::string& own_file);

  // Checks each step from `top`, a directory above our own file, down to `file`. The error says
  // which step a stranger could have made.
  Status Check(const std::string& top, const std::string& file) const;

 private:
  bool Knows(const struct stat& entry, const struct stat& directory) const;
  bool IsOpenToAll(const std::string& path) const;

  struct stat own_file_ {};
  struct stat own_directory_ {};
};

}  // namespace shmwarden
