#include "common/sys/process_scan.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

// By inode where it can: a file that was linked into place shows under its first name.
struct Wanted {
  const std::string& path;
  const std::set<Inode>& inside;
  struct stat facts;

  bool IsInside(std::string_view other) const {
    return S_ISDIR(facts.st_mode) && Concat(other, '/').starts_with(path + "/");
  }

  bool IsBehind(const std::string& link) const {
    if (S_ISDIR(facts.st_mode) && IsInside(ReadLink(link).value_or(""))) return true;
    const std::optional<Inode> other = InodeBehind(link.c_str());
    return other && (*other == Inode(facts.st_dev, facts.st_ino) || inside.contains(*other));
  }

  bool IsMappedIn(std::string_view maps) const {
    const std::string inode = Concat(' ', Hex(major(facts.st_dev), 2), ':',
                                     Hex(minor(facts.st_dev), 2), ' ', facts.st_ino, ' ');
    const std::string named = Concat(' ', path, S_ISDIR(facts.st_mode) ? '/' : '\n');
    return maps.find(inode) != std::string_view::npos || maps.find(named) != std::string_view::npos;
  }
};

std::optional<User> FindUseBy(const Listed& process, const Wanted& wanted) {
  const auto& [pid, directory] = process;
  // The start time first, so that it cannot be that of a later process with this pid.
  const auto stat = ReadStat(pid);
  if (!stat || stat->kernel_thread) return std::nullopt;
  User user{.process = {pid, stat->start}, .open = wanted.IsBehind(directory + "/cwd")};
  for (const std::string& fd : List(directory + "/fd")) {
    const std::string link = Concat(directory, "/fd/", fd);
    if (!wanted.IsBehind(link)) continue;
    struct stat mode {};
    user.open = true;
    user.writable |= lstat(link.c_str(), &mode) == 0 && (mode.st_mode & S_IWUSR) != 0;
  }
  user.mapped = wanted.IsMappedIn(ReadFile(directory + "/maps", kLongestProcFile).value_or(""));
  return user.open || user.mapped ? std::optional(user) : std::nullopt;
}

std::vector<User> FindUsersOf(const Wanted& wanted) {
  std::vector<User> users;
  for (const Listed& process : OtherProcesses()) {
    if (const std::optional<User> user = FindUseBy(process, wanted)) users.push_back(*user);
  }
  return users;
}

}  // namespace

std::vector<User> FindUsers(const std::string& path, const std::set<Inode>& inside) {
  Wanted wanted{path, inside, {}};
  return lstat(path.c_str(), &wanted.facts) == 0 ? FindUsersOf(wanted) : std::vector<User>();
}

std::optional<User> FindUseBy(const Listed& process, const std::string& path) {
  const std::set<Inode> nothing_inside;
  Wanted wanted{path, nothing_inside, {}};
  return lstat(path.c_str(), &wanted.facts) == 0 ? FindUseBy(process, wanted) : std::nullopt;
}

std::vector<User> FindUsers(const Fd& file) {
  const std::string path = ProcPath(file.get());
  const std::set<Inode> nothing_inside;
  Wanted wanted{path, nothing_inside, {}};
  return fstat(file.get(), &wanted.facts) == 0 ? FindUsersOf(wanted) : std::vector<User>();
}

}  // namespace shmwarden
