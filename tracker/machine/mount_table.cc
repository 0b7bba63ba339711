#include "tracker/machine/mount_table.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

// The kernel writes a space as "\040".
std::string WithoutOctalEscapes(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto code =
        text[at] == '\\' ? ParseNumber<uint8_t>(text.substr(at + 1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[at];
    at += code ? 3 : 0;
  }
  return plain;
}

}  // namespace

std::vector<MountEntry> ReadMounts(const std::string& directory) {
  std::vector<MountEntry> mounts;
  const std::string text = ReadFile(directory + "/mountinfo", kLongestProcFile).value_or("");
  for (const std::string_view line : Split(text, '\n')) {
    const auto words = Split(line, ' ');
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 6 || words.end() - dash < 4) continue;
    const auto numbers = Split(words[2], ':');
    mounts.push_back({makedev(ParseNumber<uint32_t>(numbers.front()).value_or(0),
                              ParseNumber<uint32_t>(numbers.back()).value_or(0)),
                      WithoutOctalEscapes(words[3]), WithoutOctalEscapes(words[4]),
                      std::string(dash[1]), std::string(dash[3])});
  }
  return mounts;
}

}  // namespace shmwarden
