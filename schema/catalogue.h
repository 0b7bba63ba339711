// The names that libraries give to their own temporary objects. catalogue.toml has the entries.
//
// The constants here need no C++ runtime, so that the preload library can use them too.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace shmwarden {

inline constexpr std::string_view kInShm = "/dev/shm";
inline constexpr std::string_view kInTemporary = "temporary";

struct CatalogueEntry {
  std::string_view label;
  std::string_view type = "file";  // As in a rule.
  // The directory that it is in: kInShm, kInTemporary for wherever a program keeps its temporary
  // files, or a glob.
  std::string_view place = kInShm;
  std::string_view pattern;   // A POSIX extended regular expression, for the whole of its name.
  std::string_view lifetime;  // As in a rule. Without one it is never reclaimed.
  bool is_tensor = false;     // It gets the time that PyTorch's own manager would give it.
  // A user's own file could have that name, so it counts only if shm_open or mkstemp made it.
  bool is_never_opened = false;
  bool is_habit = false;  // A healthy program can leave it too, so it is not the user's leak.
  std::string_view source;

  // What every name that matches starts with.
  constexpr std::string_view Start() const {
    return pattern.substr(0, pattern.find_first_of("\\.[("));
  }
};

inline constexpr std::array kCatalogue{
#include "schema/catalogue_entries.h"
};

// The first entry for an object of that type at that path, or null. The path has no links in it,
// and is spelled through /dev/shm. One thread at a time may call this.
const CatalogueEntry* FindInCatalogue(std::string_view type, const std::string& path);

}  // namespace shmwarden
