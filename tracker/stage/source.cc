#include "tracker/stage/source.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

Error CannotRead(const std::string& path) { return SystemError("cannot read " + Quoted(path)); }

// Unlike List, it takes no failure for an empty directory.
Result<std::vector<std::string>> SortedNamesIn(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
  if (!stream) return CannotRead(path);
  std::vector<std::string> names;
  for (errno = 0; const dirent* entry = readdir(stream.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return CannotRead(path);
  std::ranges::sort(names);
  return names;
}

// Whether the link leads to the same entry from a copy. A ".." after another part is not trusted,
// since that part may be a link itself.
bool StaysInside(std::string_view link, size_t depth) {
  bool has_descended = false;
  for (const std::string_view part : Split(link, '/')) {
    if (part == ".." && (has_descended || depth-- == 0)) return false;
    has_descended |= part != ".." && part != "." && !part.empty();
  }
  return !link.starts_with('/');
}

class SourceWalk {
 public:
  SourceWalk(size_t source_bytes, const std::function<Status(const SourceEntry&)>& visit)
      : source_bytes_(source_bytes), visit_(visit) {}

  // `depth` counts the directories above its own, up to the source or the last link followed.
  Status Visit(const std::string& path, size_t depth, bool is_behind_link) {
    auto facts = StatAfresh(path.c_str(), false);
    if (!facts) return CannotRead(path);
    std::optional<std::string> link = S_ISLNK(facts->stx_mode) ? ReadLink(path) : std::nullopt;
    if (S_ISLNK(facts->stx_mode) && !link) return CannotRead(path);
    bool is_followed = false;
    if (link && !StaysInside(*link, depth)) {
      const auto target = StatAfresh(path.c_str(), true);
      if (!target && errno != ENOENT) return CannotRead(path);
      is_followed = target.has_value();
      if (is_followed) facts = target;
      if (is_followed) link.reset();
    }
    is_behind_link |= is_followed;
    SHMWARDEN_TRY(visit_({path, std::string_view(path).substr(source_bytes_), *facts, link,
                          is_behind_link || facts->stx_nlink > 1}));
    if (!S_ISDIR(facts->stx_mode)) return {};
    const bool is_top = is_followed || path.size() == source_bytes_;
    return Enter(path, InodeOf(*facts), is_top ? 0 : depth + 1, is_behind_link);
  }

 private:
  Status Enter(const std::string& path, const Inode& inode, size_t depth, bool is_behind_link) {
    if (!entered_.insert(inode).second) {
      return Error{SystemCode(ELOOP), Concat(Quoted(path),
                                             " leads back to a directory above it, "
                                             "so a copy would have no end; remove that link")};
    }
    const Result<std::vector<std::string>> names = SortedNamesIn(path);
    SHMWARDEN_TRY(names);
    for (const std::string& name : *names)
      SHMWARDEN_TRY(Visit(Concat(path, '/', name), depth, is_behind_link));
    entered_.erase(inode);
    return {};
  }

  size_t source_bytes_;
  const std::function<Status(const SourceEntry&)>& visit_;
  std::set<Inode> entered_;
};

class Surveyor {
 public:
  Surveyor(const std::string& source, const std::string& destination)
      : destination_(StatAt(AT_FDCWD, destination.c_str())) {
    // Two sources can agree in all their names, sizes and times. A device's number tells them apart
    // in any container, but a network file system gets a new one each time that it is mounted. And
    // FUSE can give one file a new inode number at any time.
    const Fd top = Open(source, O_PATH);
    const auto facts = StatAt(top.get(), "");
    const bool is_local = facts && FileSystemOf(top.get()) != FileSystem::kOther;
    survey.fingerprint = Hash(is_local ? Concat(InodeOf(*facts).first) : source);
    has_lasting_inodes_ = is_local || HasUniqueHandles(top.get());
  }

  Status Add(const SourceEntry& entry) {
    const struct statx& facts = entry.facts;
    const bool is_file = S_ISREG(facts.stx_mode);
    if (entry.inner.empty()) survey.is_directory = S_ISDIR(facts.stx_mode);
    if (!is_file && !entry.link && !S_ISDIR(facts.stx_mode)) {
      if (survey.special_file.empty()) survey.special_file = entry.path;
      return {};
    }
    if (IsSameInode(facts, destination_)) {
      return Error{kBadRequest,
                   Quoted(entry.path) + " leads to where the copy would be; choose another place"};
    }
    std::string line = Concat(entry.inner, '\0', facts.stx_mode, '\0', entry.link.value_or(""));
    if (is_file) {
      const SystemTime changed = ToSystemTime(facts.stx_ctime);
      line += Concat(facts.stx_size, ' ', Nanoseconds(ToSystemTime(facts.stx_mtime)), ' ',
                     Nanoseconds(changed));
      if (has_lasting_inodes_) line += Concat(' ', facts.stx_ino);
      NoteChange(changed);
    }
    survey.fingerprint = Hash(line, survey.fingerprint);
    survey.files += is_file ? 1 : 0;
    ++survey.inodes;
    const bool is_repeat = is_file && entry.may_repeat && !seen_.insert(InodeOf(facts)).second;
    return is_file && !is_repeat ? AddRoom(entry) : Status();
  }

  Survey survey;
  // A file's clock is coarse, so a write just after a change can leave its times as they are.
  Duration unsettled_for = 0s;

 private:
  void NoteChange(SystemTime changed) {
    const Duration tick = IsWholeSecond(changed) ? 2s : 20ms;
    if (std::chrono::abs(SystemNow() - changed) < tick)
      unsettled_for = std::max(unsettled_for, 2 * tick);
  }

  Status AddRoom(const SourceEntry& entry) {
    const auto page = static_cast<uint64_t>(getpagesize());
    const uint64_t size = entry.facts.stx_size;
    survey.largest_file = std::max(survey.largest_file, size);
    const auto add = [&](uint64_t start, uint64_t end) {
      survey.bytes += end - start;
      survey.room += ((end + page - 1) / page - start / page) * page;
      return Status();
    };
    // Few blocks can also mean that the file system compresses it.
    constexpr uint64_t kWorthALook = 1 << 20;
    if (size < entry.facts.stx_blocks * 512 + kWorthALook) return add(0, size);
    const Fd file = Open(entry.path, O_RDONLY | O_NONBLOCK);
    return file ? ForEachExtent(file.get(), size, add) : CannotRead(entry.path);
  }

  std::optional<struct statx> destination_;
  bool has_lasting_inodes_ = false;
  std::set<Inode> seen_;
};

}  // namespace

Status WalkSource(const std::string& source,
                  const std::function<Status(const SourceEntry&)>& visit) {
  return SourceWalk(source.size(), visit).Visit(source, 0, false);
}

Status ForEachExtent(int file, uint64_t size,
                     const std::function<Status(uint64_t, uint64_t)>& each) {
  for (uint64_t done = 0; done < size;) {
    const off_t data = lseek(file, static_cast<off_t>(done), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t hole = data < 0 ? -1 : lseek(file, data, SEEK_HOLE);
    if (hole <= data) return each(done, size);  // The file system does not say.
    done = std::min(static_cast<uint64_t>(hole), size);
    SHMWARDEN_TRY(each(std::min(static_cast<uint64_t>(data), done), done));
  }
  return {};
}

Result<Survey> SurveySource(const std::string& source, const std::string& destination,
                            const std::function<Status()>& go_on) {
  constexpr int kMostLooks = 5;
  for (int look = 0; look < kMostLooks; ++look) {
    Surveyor surveyor(source, destination);
    SHMWARDEN_TRY(WalkSource(source, [&](const SourceEntry& entry) -> Status {
      SHMWARDEN_TRY(go_on());
      return surveyor.Add(entry);
    }));
    if (surveyor.unsettled_for == 0s) return std::move(surveyor.survey);
    Nap(surveyor.unsettled_for);
  }
  return Error{SystemCode(EAGAIN),
               Quoted(source) + " keeps changing; stage it when it is complete"};
}

}  // namespace shmwarden
