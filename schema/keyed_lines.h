// For the formats that are a first line and then "KEY VALUE" lines.
#pragma once

#include <string>
#include <string_view>

#include "common/base/text.h"

namespace shmwarden {

// Empty if there is no such key. The text must end in a newline.
inline std::string ValueOfKey(std::string_view text, std::string_view key) {
  const size_t line = text.find(Concat('\n', key, ' '));
  if (line == std::string_view::npos) return {};
  const size_t start = line + key.size() + 2;
  return std::string(text.substr(start, text.find('\n', start) - start));
}

}  // namespace shmwarden
