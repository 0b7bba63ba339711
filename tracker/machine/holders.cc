#include "tracker/machine/holders.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/sys/process.h"
#include "schema/job_file_marks.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr std::string_view kDeletedMark = " (deleted)";
// A process can have a million mappings, and smaps has a kilobyte on each.
constexpr size_t kLongestMapList = size_t{256} << 20;

struct MapLine {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  Inode inode;
  std::string_view path;
};

std::string_view TakeWord(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

// Nothing for a line of smaps that is not the first about its mapping.
std::optional<MapLine> ParseMapLine(std::string_view line) {
  const auto hex = [&](char separator) {
    return ParseNumber<uint64_t>(TakeWord(line, separator), 16);
  };
  const auto start = hex('-');
  const auto end = hex(' ');
  if (!start || !end) return std::nullopt;
  TakeWord(line, ' ');
  const uint64_t offset = hex(' ').value_or(0);
  const auto major_number = static_cast<uint32_t>(hex(':').value_or(0));
  const auto minor_number = static_cast<uint32_t>(hex(' ').value_or(0));
  const uint64_t inode = ParseNumber<uint64_t>(TakeWord(line, ' ')).value_or(0);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return MapLine{*start, *end, offset, {makedev(major_number, minor_number), inode}, line};
}

std::string WithoutDeletedMark(std::string_view path) {
  return std::string(
      path.substr(0, path.size() - (path.ends_with(kDeletedMark) ? kDeletedMark.size() : 0)));
}

class HolderExam {
 public:
  HolderExam(std::string directory, const WantedFiles& wanted, Pulse& pulse)
      : directory_(std::move(directory)), wanted_(wanted), pulse_(pulse) {}

  // False if the process shows no memory at all.
  Result<bool> Run() {
    const std::optional<std::string> maps = ReadFile(directory_ + "/maps", kLongestMapList);
    if (!maps) return SystemError("maps");
    if (maps->empty()) return false;
    descriptors_ = List(directory_ + "/fd");
    AddOpenFiles();
    if (!AddMappedFiles(*maps)) AddTouchedPages();
    return true;
  }

  std::vector<HeldFile> TakeFiles() {
    std::vector<HeldFile> files;
    for (auto& [inode, file] : files_) files.push_back(std::move(file));
    return files;
  }

  // A run's own file stands for no job that `reap` could end.
  JobId FindJob() {
    for (const std::string& descriptor : descriptors_) {
      const std::string link = Concat(directory_, "/fd/", descriptor);
      const auto address =
          pulse_.Beat() ? AddressOfJobFile(ReadLink(link).value_or("")) : std::nullopt;
      const auto facts = address ? PeekBehind(AT_FDCWD, link.c_str()) : std::nullopt;
      if (facts && !IsFileOfARun(*facts)) return address->job;
    }
    return 0;
  }

 private:
  bool IsWanted(const Inode& inode, bool is_unlinked) const {
    return inode.first == wanted_.device ||
           (wanted_.and_any_unlinked && is_unlinked && major(inode.first) == 0);
  }

  static void Measure(HeldFile& file, const struct statx& facts) {
    file.is_measured = true;
    file.uid = facts.stx_uid;
    file.bytes = facts.stx_size;
    file.allocated = facts.stx_blocks * 512;
    file.changed = ToSystemTime(facts.stx_mtime);
    if (facts.stx_nlink > 0) file.lost_path.clear();
  }

  void AddOpenFiles() {
    const Fd links = Open(directory_ + "/fd", O_PATH | O_DIRECTORY);
    for (const std::string& descriptor : descriptors_) {
      const auto facts = pulse_.Beat() ? PeekBehind(links.get(), descriptor.c_str()) : std::nullopt;
      if (!facts || !IsWanted(InodeOf(*facts), facts->stx_nlink == 0)) continue;
      const auto [file, is_new] = files_.try_emplace(InodeOf(*facts), HeldFile{InodeOf(*facts)});
      if (!is_new) continue;
      if (facts->stx_nlink == 0 && S_ISREG(facts->stx_mode))
        file->second.lost_path =
            WithoutDeletedMark(ReadLink(Concat(directory_, "/fd/", descriptor)).value_or("/"));
      Measure(file->second, *facts);
    }
  }

  // Says whether it could measure all that are unlinked.
  bool AddMappedFiles(std::string_view maps) {
    bool has_measured_all = true;
    while (!maps.empty()) {
      const std::optional<MapLine> line = ParseMapLine(TakeWord(maps, '\n'));
      const bool is_unlinked = line && line->path.ends_with(kDeletedMark);
      if (!line || !IsWanted(line->inode, is_unlinked) || !pulse_.Beat()) continue;
      HeldFile& file = files_.try_emplace(line->inode, HeldFile{line->inode}).first->second;
      if (file.is_measured || !is_unlinked) continue;
      file.lost_path = WithoutDeletedMark(line->path);
      const std::string link =
          Concat(directory_, "/map_files/", Hex(line->start), '-', Hex(line->end));
      const auto facts = PeekBehind(AT_FDCWD, link.c_str());
      if (facts && InodeOf(*facts) == line->inode) {
        Measure(file, *facts);
      } else {
        file.bytes = std::max(file.bytes, line->offset + line->end - line->start);
        has_measured_all = false;
      }
    }
    return has_measured_all;
  }

  // The kernel walks the page tables for this, so it is read only where it is needed.
  void AddTouchedPages() {
    const std::string text = ReadFile(directory_ + "/smaps", kLongestMapList).value_or("");
    HeldFile* file = nullptr;
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = TakeWord(rest, '\n');
      if (const std::optional<MapLine> map = ParseMapLine(line)) {
        const auto found = files_.find(map->inode);
        file = found != files_.end() && !found->second.is_measured ? &found->second : nullptr;
      } else if (file != nullptr && (line.starts_with("Rss:") || line.starts_with("Swap:"))) {
        line.remove_prefix(std::min(line.find_first_of("0123456789"), line.size()));
        const uint64_t bytes = ParseNumber<uint64_t>(TakeWord(line, ' ')).value_or(0) << 10;
        file->allocated = std::min(file->allocated + bytes, file->bytes);
      }
    }
  }

  const std::string directory_;
  const WantedFiles& wanted_;
  Pulse& pulse_;
  std::vector<std::string> descriptors_;
  std::map<Inode, HeldFile> files_;
};

// Once a process's first thread has exited, only the others show what it holds.
std::string DirectoryOfLaterThread(const std::string& directory) {
  for (const std::string& thread : List(directory + "/task")) {
    if (thread != LeafOf(directory)) return "/proc/" + thread;
  }
  return "";
}

}  // namespace

std::optional<Holder> ExamineHolder(const Listed& process, const WantedFiles& wanted,
                                    Pulse& pulse) {
  HolderExam exam(process.directory, wanted, pulse);
  const Result<bool> has_memory = exam.Run();
  if (has_memory.Is(EACCES) || has_memory.Is(EPERM)) return Holder{.is_closed = true};
  if (!has_memory.ok()) return std::nullopt;
  if (!*has_memory) {
    const std::string thread = DirectoryOfLaterThread(process.directory);
    const bool shows_memory = !thread.empty() && ReadLink(thread + "/exe");
    return shows_memory ? ExamineHolder({process.pid, thread}, wanted, pulse) : std::nullopt;
  }
  std::vector<HeldFile> files = exam.TakeFiles();
  std::optional<ProcessFacts> facts = files.empty() ? std::nullopt : ReadProcessFacts(process);
  if (!facts) return std::nullopt;
  for (HeldFile& file : files) file.uid = file.is_measured ? file.uid : facts->uid;
  return Holder{.process = std::move(*facts), .job = exam.FindJob(), .files = std::move(files)};
}

}  // namespace shmwarden
