#include "common/sys/trust.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/fd.h"

namespace shmwarden {

Trust::Trust(const std::string& own_file) {
  // If these fail, the zeros that stay trust only root.
  (void)stat(own_file.c_str(), &own_file_);
  (void)stat(ParentOf(own_file).c_str(), &own_directory_);
}

bool Trust::Knows(const struct stat& entry, const struct stat& directory) const {
  for (const uid_t known : {uid_t{0}, geteuid(), own_file_.st_uid, own_directory_.st_uid}) {
    if (entry.st_uid == known) return true;
  }
  // In a tree that a team shares, any member may have built or installed a part.
  const auto is_teams = [&](const struct stat& one) {
    return (one.st_mode & (S_IWGRP | S_IWOTH | S_ISVTX)) == S_IWGRP &&
           one.st_gid == own_directory_.st_gid;
  };
  return is_teams(own_directory_) && is_teams(directory);
}

// Some file systems show every file as writable by all, and there the mode says nothing.
bool Trust::IsOpenToAll(const std::string& path) const {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && (facts.st_mode & ~own_file_.st_mode & S_IWOTH) != 0;
}

Status Trust::Check(const std::string& top, const std::string& file) const {
  SHMWARDEN_CHECK(file.starts_with(top + "/"));
  std::string path = top;
  for (const std::string_view step : Split(std::string_view(file).substr(top.size() + 1), '/')) {
    struct stat directory {};
    struct stat entry {};
    const bool has_directory = stat((path + "/").c_str(), &directory) == 0;
    path = Concat(path, '/', step);
    // A link leads where its maker chose, so it is enough to know its maker.
    if (!has_directory || lstat(path.c_str(), &entry) != 0)
      return SystemError("cannot read " + Quoted(path));
    if (!Knows(entry, directory)) {
      return Error{kForbidden,
                   Concat(Quoted(path), " belongs to another user (uid ", entry.st_uid, ')')};
    }
  }
  // Code loads more code from its own directory.
  for (const std::string& last : {ParentOf(file), file}) {
    if (IsOpenToAll(last)) return Error{kForbidden, Quoted(last) + " can be written by anyone"};
  }
  return {};
}

}  // namespace shmwarden
