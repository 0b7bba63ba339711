#include "libclient/launch/target.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <span>

#include "libclient/launch/bare.h"

extern "C" const ElfW(Ehdr) __ehdr_start;

namespace shmwarden::launch {
namespace {

// As in the kernel.
constexpr int kMostScripts = 4;
constexpr size_t kLongestScriptLine = 256;
// A signal handler's stack can be small.
constexpr size_t kLongestCandidate = 1024;
constexpr size_t kMostSegments = 24;

using Segment = ElfW(Phdr);

std::string_view OwnLoader() {
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
    if (object->l_addr == _r_debug.r_ldbase) return object->l_name;
  }
  return "";
}

class Program {
 public:
  Program(const bare::File& file, std::span<const Segment> segments)
      : file_(file), segments_(segments) {}

  Target Judge() const {
    const Segment* loader = Find(PT_INTERP);
    if (loader == nullptr) return Target::kIgnoresIt;
    if (!HasTextAt(loader->p_offset, OwnLoader(), true) || NeedsAsanFirst())
      return Target::kIsHarmed;
    return IsGo() ? Target::kIgnoresIt : Target::kFits;
  }

 private:
  const Segment* Find(uint32_t type) const {
    for (const Segment& segment : segments_) {
      if (segment.p_type == type) return &segment;
    }
    return nullptr;
  }

  bool HasTextAt(uint64_t offset, std::string_view wanted, bool is_whole) const {
    std::array<char, kLongestScriptLine> text;
    const size_t length = file_.Read(text.data(), text.size(), offset);
    return length > wanted.size() && std::string_view(text.data(), wanted.size()) == wanted &&
           (!is_whole || text[wanted.size()] == '\0');
  }

  // gcc's ASan refuses to run behind any other library.
  bool NeedsAsanFirst() const {
    const Segment* dynamic = Find(PT_DYNAMIC);
    if (dynamic == nullptr) return false;
    std::array<ElfW(Dyn), 64> entries;
    const size_t count =
        file_.Read(entries.data(), sizeof entries, dynamic->p_offset) / sizeof entries[0];
    if (count == 0 || entries[0].d_tag != DT_NEEDED) return false;
    size_t at = 0;
    while (at < count && entries[at].d_tag != DT_STRTAB && entries[at].d_tag != DT_NULL) ++at;
    if (at == count || entries[at].d_tag != DT_STRTAB) return false;
    const uint64_t name = entries[at].d_un.d_ptr + entries[0].d_un.d_val;
    for (const Segment& segment : segments_) {
      if (segment.p_type == PT_LOAD && name - segment.p_vaddr < segment.p_filesz)
        return HasTextAt(name - segment.p_vaddr + segment.p_offset, "libasan.", false);
    }
    return false;
  }

  // Go's linker writes a note under that name.
  bool IsGo() const {
    for (const Segment& segment : segments_) {
      // The notes of 8 bytes' alignment are the processor's own.
      if (segment.p_type != PT_NOTE || segment.p_align > 4) continue;
      std::array<char, 512> notes;
      const size_t length = file_.Read(
          notes.data(), std::min<uint64_t>(notes.size(), segment.p_filesz), segment.p_offset);
      constexpr std::string_view kTypeAndName("\4\0\0\0Go\0\0", 8);
      if (std::string_view(notes.data(), length).find(kTypeAndName) != std::string_view::npos)
        return true;
    }
    return false;
  }

  const bare::File& file_;
  std::span<const Segment> segments_;
};

Target InspectElf(const bare::File& file, const ElfW(Ehdr) & header) {
  if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
      header.e_machine != __ehdr_start.e_machine || header.e_phnum > kMostSegments) {
    return Target::kIsHarmed;
  }
  std::array<Segment, kMostSegments> segments;
  const size_t bytes = header.e_phnum * sizeof(Segment);
  if (file.Read(segments.data(), bytes, header.e_phoff) != bytes) return Target::kIsHarmed;
  return Program(file, {segments.data(), header.e_phnum}).Judge();
}

Target InspectFile(int directory, const char* path, int scripts) {
  // To open anything but a regular file could have effects.
  struct stat facts {};
  if (!bare::Stat(directory, path, facts) || !S_ISREG(facts.st_mode) || scripts > kMostScripts)
    return Target::kMissing;
  const bare::File file(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  union {
    ElfW(Ehdr) header;
    std::array<char, kLongestScriptLine + 1> text;
  } start{};
  std::string_view line(start.text.data(), file.Read(&start, kLongestScriptLine, 0));
  if (line.size() >= sizeof start.header && line.starts_with(ELFMAG)) {
    const Target target = InspectElf(file, start.header);
    const bool changes_user = (facts.st_mode & (S_ISUID | S_ISGID)) != 0;
    return target == Target::kFits && changes_user ? Target::kIgnoresIt : target;
  }
  if (file.get() < 0 || line.find('\0') < line.find('\n')) return Target::kIsHarmed;
  // A text with no "#!" is given to the shell, if it is run at all.
  if (!line.starts_with("#!")) return InspectFile(AT_FDCWD, "/bin/sh", scripts + 1);
  line.remove_prefix(std::min(line.find_first_not_of(" \t", 2), line.size()));
  const std::string_view interpreter = bare::TakePart(line, " \t\n");
  const_cast<char*>(interpreter.data())[interpreter.size()] = '\0';
  return InspectFile(AT_FDCWD, interpreter.data(), scripts + 1);
}

}  // namespace

Target Inspect(int directory, const char* path) {
  const bare::KeepErrno keep;
  if (path == nullptr) return Target::kMissing;
  if (*path != '\0' || directory < 0) return InspectFile(directory, path, 0);
  // The descriptor may not be open for reading.
  const Target target = InspectFile(AT_FDCWD, bare::ProcPath(directory).data(), 0);
  return target == Target::kMissing ? Target::kIsHarmed : target;
}

Target InspectOnPath(const char* file) {
  if (file == nullptr || *file == '\0') return Target::kMissing;
  const std::string_view name = file;
  if (name.find('/') != std::string_view::npos) return Inspect(AT_FDCWD, file);
  const bare::KeepErrno keep;
  const char* path = bare::Find(environ, "PATH");
  std::string_view directories = path != nullptr ? path : "/bin:/usr/bin";
  for (bool has_more = true; has_more;) {
    has_more = directories.find(':') != std::string_view::npos;
    const std::string_view directory = bare::TakePart(directories, ":");
    std::array<char, kLongestCandidate> candidate;
    if (directory.size() + name.size() + 2 > candidate.size()) return Target::kIsHarmed;
    bare::Write(candidate.data(), directory, directory.empty() ? "" : "/", name);
    if (syscall(SYS_faccessat, AT_FDCWD, candidate.data(), X_OK) != 0) continue;
    const Target target = InspectFile(AT_FDCWD, candidate.data(), 0);
    if (target != Target::kMissing) return target;
  }
  return Target::kMissing;
}

}  // namespace shmwarden::launch
