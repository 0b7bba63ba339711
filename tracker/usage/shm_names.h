// What an object is called in /dev/shm, and what its name tells.
#pragma once

#include <string>
#include <string_view>

#include "common/kinds/object_name.h"

namespace shmwarden {

// Its path, or for an object that is in no file system its name.
std::string PathOrName(Kind kind, const std::string& name);
// The entry of /dev/shm that it is or lies in. Empty if it takes its room from elsewhere.
std::string TopLeafOf(Kind kind, const std::string& name);
inline bool IsInShm(Kind kind, const std::string& name) { return !TopLeafOf(kind, name).empty(); }
std::string PathInShm(std::string_view leaf);
// What the catalogue calls it, or "".
std::string_view LabelOf(Kind kind, const std::string& name);

// A glob with a star for each part that has a digit in it: "img_*.png" for "img_0042.png".
std::string PatternOf(std::string_view leaf);
// A wider one, for names whose random parts may be all letters: "tmp*" for "tmpqzkwhcfe".
std::string WidePatternOf(std::string_view leaf);

}  // namespace shmwarden
