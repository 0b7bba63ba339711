#include "schema/made_list.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/tree.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr uint64_t kListPageBytes = 4096;
// A list takes no more than this, and no more than that share of its file system.
constexpr uint64_t kLongestList = uint64_t{64} << 20;
constexpr uint64_t kListsShare = 32;

// In its mode, which takes no room.
constexpr mode_t kRanOutOfRoom = S_IXUSR;

// The lowest two bits of a word.
enum Fact : uint64_t { kIntended, kMadeByRun, kTaken, kFactBits };

uint64_t WordFor(Fact fact, std::string_view text, JobId run) {
  return (Hash(text, run) & ~uint64_t{kFactBits}) | fact;
}

// The parent goes by its identity, since the directory may be renamed.
uint64_t WordForName(const Identity& parent, std::string_view leaf, JobId run) {
  return WordFor(kIntended, Concat(ToText(parent), '/', leaf), run);
}

std::vector<uint64_t> ReadWords(int fd) {
  const auto facts = StatAt(fd, "");
  std::vector<uint64_t> words(
      facts ? std::min<uint64_t>(facts->stx_size, 2 * kLongestList) / sizeof(uint64_t) : 0);
  const auto bytes = static_cast<ssize_t>(words.size() * sizeof(uint64_t));
  if (pread(fd, words.data(), static_cast<size_t>(bytes), 0) != bytes) words.clear();
  return words;
}

bool MayGrow(int fd, uint64_t bytes) {
  struct statvfs room {};
  const bool is_bounded = fstatvfs(fd, &room) == 0 && room.f_blocks != 0;
  return bytes < kLongestList &&
         (!is_bounded || bytes < room.f_blocks * room.f_frsize / kListsShare);
}

}  // namespace

void MadeList::Start(const OwnedDir& jobs, const Identity& directory, JobId run) {
  const Fd file = jobs.OpenFile(MadeListNameOf(directory), O_WRONLY | O_CREAT | O_TRUNC);
  if (file && FileSizeLimit() >= sizeof run) (void)!write(file.get(), &run, sizeof run);
}

MadeList::MadeList(const std::string& jobs, std::string directory, JobId run)
    : directory_(std::move(directory)), run_(run) {
  const std::string leaf = MadeListNameOf(IdentifyAt(AT_FDCWD, directory_.c_str()).identity);
  const Fd lowest = Open(Concat(jobs, '/', leaf), O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  // It stays open during the program's own call, which is to get the lowest number that is free.
  if (lowest) file_ = Fd(fcntl(lowest.get(), F_DUPFD_CLOEXEC, lowest.get() + 1));
}

void MadeList::Add(uint64_t word) const {
  // The file was reached by its path, which need no longer lead to our own state.
  const auto facts = StatAt(file_.get(), "");
  if (!facts || !S_ISREG(facts->stx_mode) || facts->stx_uid != geteuid() || facts->stx_nlink != 1)
    return;
  // The program may be about to fill the disk, so the next page is taken ahead of time.
  const bool needs_room = facts->stx_blocks * 512 < facts->stx_size + kListPageBytes / 2;
  const bool fits = facts->stx_size + kListPageBytes <= FileSizeLimit() &&
                    (!needs_room || MayGrow(file_.get(), facts->stx_size));
  if (fits && needs_room) ReserveRoom(file_.get(), facts->stx_size, kListPageBytes);
  if (fits && write(file_.get(), &word, sizeof word) == sizeof word) return;
  // A copy that has filled the disk goes on to make empty files, and that is when it must go.
  if (fits && errno == ENOSPC && (word & kFactBits) != kTaken)
    return (void)fchmod(file_.get(), S_IRUSR | S_IWUSR | kRanOutOfRoom);
  // The word might have made the directory stay, and an empty list does that too.
  (void)!ftruncate(file_.get(), 0);
}

void MadeList::AddIntent(const std::string& path) const {
  Add(WordForName(IdentifyAt(AT_FDCWD, ParentOf(path).c_str()).identity, LeafOf(path), run_));
}

void MadeList::AddMade(const Identity& entry) const {
  Add(WordFor(kMadeByRun, ToText(entry), run_));
}

void MadeList::AddTaken(const Identity& entry) const { Add(WordFor(kTaken, ToText(entry), run_)); }

bool MadeList::HasMade(const Identity& entry) const {
  return std::ranges::count(ReadWords(file_.get()), WordFor(kMadeByRun, ToText(entry), run_)) > 0;
}

bool MadeList::AccountsFor(const OwnedDir& jobs, const Identity& directory,
                           const std::string& path) {
  const Fd file = jobs.OpenFile(MadeListNameOf(directory), O_RDONLY | O_NONBLOCK);
  const auto its_facts = StatAt(file.get(), "");
  const bool ran_out_of_room = its_facts && (its_facts->stx_mode & kRanOutOfRoom) != 0;
  std::vector<uint64_t> words = ReadWords(file.get());
  // After a cut the first word is a hash, which as a run's id matches no other word.
  const JobId run = words.empty() ? 0 : words.front();
  if (!words.empty()) words.erase(words.begin());
  std::ranges::sort(words);
  const auto has = [&](uint64_t word) { return std::ranges::binary_search(words, word); };
  const auto was_a_strangers = [&](uint64_t word) {
    return (word & kFactBits) == kTaken && !has(word - kTaken + kMadeByRun);
  };
  const auto is_the_runs = [&](int parent, const std::string& leaf, const struct statx& facts) {
    const Identity entry = IdentifyAt(parent, leaf.c_str()).identity;
    if (entry.known() && has(WordFor(kMadeByRun, ToText(entry), run))) return true;
    const bool is_empty = !S_ISREG(facts.stx_mode) || facts.stx_size == 0;
    return is_empty && (ran_out_of_room || has(WordForName(IdentityOf(parent), leaf, run)));
  };
  return std::ranges::none_of(words, was_a_strangers) &&
         WalkTree(AT_FDCWD, path, false, is_the_runs);
}

}  // namespace shmwarden
