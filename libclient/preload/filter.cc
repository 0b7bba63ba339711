#include "libclient/preload/filter.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <utility>

#include "libclient/launch/bare.h"
#include "libclient/preload/surroundings.h"
#include "schema/catalogue.h"

namespace shmwarden::preload {
namespace {

// A hint is needed for those of the catalogue's names that are not only in /dev/shm.
constexpr bool IsHintedAt(const CatalogueEntry& entry) {
  return entry.place != kInShm && !entry.lifetime.empty();
}

constexpr auto kCatalogueHints = [] {
  std::array<char, 256> hints{};
  size_t used = 0;
  for (const CatalogueEntry& entry : kCatalogue) {
    if (!IsHintedAt(entry)) continue;
    for (const char letter : entry.Start()) hints.at(used++) = letter;
    if (entry.Start() != entry.pattern) hints.at(used++) = '*';
    hints.at(used++) = '/';
  }
  return std::pair(hints, used);
}();

enum class Answer : uint8_t { kUnknown, kMatters, kDoesNot };
std::atomic<Answer> working_directory;

bool MatchesHint(std::string_view hint, std::string_view part) {
  size_t at = 0;
  size_t after_star = 0;
  size_t taken_by_star = 0;
  for (size_t next = 0; next < part.size();) {
    if (at < hint.size() && hint[at] == '*') {
      after_star = ++at;
      taken_by_star = next;
    } else if (at < hint.size() && hint[at] == part[next]) {
      ++at;
      ++next;
    } else if (after_star != 0) {
      at = after_star;
      next = ++taken_by_star;
    } else {
      return false;
    }
  }
  while (at < hint.size() && hint[at] == '*') ++at;
  return at == hint.size();
}

bool MatchesAnyHint(std::string_view hints, std::string_view part) {
  for (size_t start = 0, end = 0; start < hints.size(); start = ++end) {
    while (end < hints.size() && hints[end] != '/') ++end;
    if (MatchesHint({hints.data() + start, end - start}, part)) return true;
  }
  return false;
}

// A bit for each letter that one of those hints starts with, since most names start with none.
constexpr uint64_t kCatalogueInitials = [] {
  uint64_t initials = 0;
  for (const CatalogueEntry& entry : kCatalogue) {
    if (IsHintedAt(entry)) initials |= uint64_t{1} << (entry.pattern[0] & 63);
  }
  return initials;
}();

bool IsInCatalogue(std::string_view part) {
  return !part.empty() && (kCatalogueInitials >> (part[0] & 63) & 1) != 0 &&
         MatchesAnyHint({kCatalogueHints.first.data(), kCatalogueHints.second}, part);
}

bool IsHinted(const Surroundings& here, std::string_view part) {
  const bool is_shm = part.size() == 3 && part[0] == 's' && part[1] == 'h' && part[2] == 'm';
  return is_shm || (*here.hints != '\0' && MatchesAnyHint(here.hints, part));
}

// Takes the last part off the path, and is empty if there is none.
std::string_view TakeLastPart(std::string_view& path) {
  while (!path.empty()) {
    size_t start = path.size();
    while (start > 0 && path[start - 1] != '/') --start;
    const std::string_view part(path.data() + start, path.size() - start);
    path.remove_suffix(std::max<size_t>(part.size(), 1));
    if (part.size() > 1 || (part.size() == 1 && part[0] != '.')) return part;
  }
  return {};
}

bool HasHintedPart(std::string_view path) {
  const Surroundings& here = Here();
  for (std::string_view part; !(part = TakeLastPart(path)).empty();) {
    if (IsHinted(here, part)) return true;
  }
  return false;
}

[[gnu::noinline]] bool IsShm(int directory, std::string_view path) {
  static std::atomic<uint64_t> device;
  static std::atomic<uint64_t> inode;
  struct stat facts {};
  if (inode == 0 && bare::Stat(AT_FDCWD, "/dev/shm", facts)) {
    device = facts.st_dev;
    inode = facts.st_ino;
  }
  std::array<char, 256> text;
  if (path.size() >= text.size()) return false;
  bare::Write(text.data(), path);
  return bare::Stat(directory, text.data(), facts) && facts.st_dev == device &&
         facts.st_ino == inode;
}

[[gnu::noinline]] bool HasHintedPath(int directory) {
  const auto link = bare::ProcPath(directory);
  std::array<char, 1024> path;
  const long length = directory == AT_FDCWD ? syscall(SYS_getcwd, path.data(), path.size()) - 1
                                            : syscall(SYS_readlinkat, AT_FDCWD, link.data(),
                                                      path.data(), path.size());
  return length > 0 && HasHintedPart({path.data(), static_cast<size_t>(length)});
}

bool MattersAsAStart(int directory) {
  Answer answer = directory == AT_FDCWD ? working_directory.load() : Answer::kUnknown;
  if (answer == Answer::kUnknown) {
    const bare::KeepErrno keep;
    const bool matters = Here().sees_all() ? HasHintedPath(directory) : IsShm(directory, "");
    answer = matters ? Answer::kMatters : Answer::kDoesNot;
    if (directory == AT_FDCWD) working_directory = answer;
  }
  return answer == Answer::kMatters;
}

}  // namespace

bool MayMatter(int directory, const char* name) {
  const Surroundings& here = Here();
  if (!here.sees() || name == nullptr) return false;
  const std::string_view path = name;
  std::string_view parent = path;
  if (IsInCatalogue(TakeLastPart(parent))) return true;
  const bool is_relative = *name != '/';
  if (here.sees_all()) return HasHintedPart(path) || (is_relative && MattersAsAStart(directory));
  std::string_view rest = parent;
  const std::string_view last = TakeLastPart(rest);
  if (last.empty()) return is_relative && MattersAsAStart(directory);
  if (last != "..") return IsHinted(here, last);
  const bare::KeepErrno keep;
  return IsShm(directory, parent);
}

bool MayLieUnderShm(int directory, const char* name) {
  const bare::KeepErrno keep;
  return Here().sees() && (HasHintedPart(name) || (*name != '/' && HasHintedPath(directory)));
}

bool IsPlainlyInShm(const char* name) {
  if (name == nullptr) return false;
  for (const char letter : std::string_view("/dev/shm/")) {
    if (*name++ != letter) return false;
  }
  return std::string_view(name).find('/') == std::string_view::npos;
}

void ForgetWorkingDirectory() { working_directory = Answer::kUnknown; }

}  // namespace shmwarden::preload
