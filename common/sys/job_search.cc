#include "common/sys/job_search.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr int kMostListings = 8;

enum class Membership : uint8_t { kNo, kYes, kInsideExec, kClosed };

Membership ByEntry(const std::string& directory, const auto& is_wanted) {
  const auto environment = ReadFile(directory + "/environ", kLongestProcFile);
  if (!environment)
    return errno == EACCES || errno == EPERM ? Membership::kClosed : Membership::kNo;
  if (environment->empty() && ReadFile(directory + "/cmdline", 1) == "")
    return Membership::kInsideExec;
  return std::ranges::any_of(Split(*environment, '\0'), is_wanted) ? Membership::kYes
                                                                   : Membership::kNo;
}

Membership ByEnvironment(const std::string& directory, std::string_view job) {
  const std::string as_job = Concat(settings::kJob.name, '=', job);
  const std::string start = Concat(settings::kRunFile.name, '=');
  const std::string end = Concat('/', job);
  return ByEntry(directory, [&](std::string_view entry) {
    return entry == as_job || (entry.starts_with(start) && entry.ends_with(end));
  });
}

// The tracker too may have it open, but only to read.
bool HoldsJobFile(const std::string& directory, std::string_view job) {
  const std::string name = Concat("/jobs/", job);
  if (ReadFile(directory + "/maps", kLongestProcFile).value_or("").find(name) != std::string::npos)
    return true;
  return std::ranges::any_of(List(directory + "/fd"), [&](const std::string& fd) {
    const std::string link = Concat(directory, "/fd/", fd);
    struct stat mode {};
    return ReadLink(link).value_or("").find(name) != std::string::npos &&
           lstat(link.c_str(), &mode) == 0 && (mode.st_mode & S_IWUSR) != 0;
  });
}

// A process whose first thread has exited shows what it holds only through its other threads.
std::string LiveDirectoryOf(const std::string& directory, const ProcessStat& stat) {
  const std::vector<std::string> threads =
      stat.exiting ? List(directory + "/task") : std::vector<std::string>();
  return threads.size() > 1 ? Concat(directory, "/task/", threads.back()) : directory;
}

// A member can fork and exit between the listing and the look at it, as a daemon does. So the
// search goes on until a listing has nobody new.
TreeMembers Search(const auto& judge) {
  TreeMembers members;
  std::set<int32_t> seen;
  for (int listing = 0; listing < kMostListings; ++listing) {
    bool may_have_missed = false;
    for (const auto& [pid, directory] : OtherProcesses()) {
      if (!seen.insert(pid).second) continue;
      const auto stat = ReadStat(pid);
      if (stat && stat->kernel_thread) continue;
      const std::string place = stat ? LiveDirectoryOf(directory, *stat) : directory;
      const bool is_leaving = !stat || (stat->exiting && place == directory);
      const Membership answer = is_leaving ? Membership::kNo : judge(place);
      if (answer == Membership::kYes) members.found.push_back({pid, stat->start});
      if (answer == Membership::kClosed) members.closed.push_back({pid, stat->start});
      if (answer == Membership::kInsideExec) members.certain = false;
      // One that has left before we were sure of it may have been a member, and left a child.
      const auto after = answer == Membership::kNo && !is_leaving ? ReadStat(pid) : stat;
      may_have_missed |= !after || after->exiting;
    }
    if (!may_have_missed || !members.found.empty()) return members;
  }
  members.certain = false;
  return members;
}

}  // namespace

TreeMembers FindTreeMembers(std::string_view job) {
  return Search([&](const std::string& directory) { return ByEnvironment(directory, job); });
}

TreeMembers FindJobHolders(std::string_view job) {
  TreeMembers members = Search([&](const std::string& directory) {
    return HoldsJobFile(directory, job) ? Membership::kYes : ByEnvironment(directory, job);
  });
  members.certain &= Exists("/proc/self");
  return members;
}

TreeMembers FindByEnvironment(std::string_view entry) {
  return Search([&](const std::string& directory) {
    return ByEntry(directory, [&](std::string_view one) { return one == entry; });
  });
}

bool IsTreeMember(int32_t pid, std::string_view job) {
  return VariableOf(pid, settings::kJob.name) == job;
}

}  // namespace shmwarden
