#include "schema/related_names.h"

namespace shmwarden {

std::vector<std::string> StemsOf(const std::string& path) {
  std::vector<std::string> stems;
  const size_t leaf = path.rfind('/') + 1;
  for (const std::string_view suffix : {".lock", ".pid", ".tmp"}) {
    if (path.ends_with(suffix)) return stems;
  }
  for (const std::string_view suffix : {"-wal", "-journal", "-shm", "~"}) {
    if (path.ends_with(suffix) && path.size() - leaf > suffix.size())
      stems.push_back(path.substr(0, path.size() - suffix.size()));
  }
  for (size_t dot = leaf; (dot = path.find('.', dot + 1)) != std::string::npos;) {
    if (path.find_first_not_of('.', leaf) < dot) stems.push_back(path.substr(0, dot));
  }
  return stems;
}

std::vector<std::string> SourcesOf(const std::string& path) {
  std::vector<std::string> sources = StemsOf(path);
  for (const char* suffix : {".gz", ".bz2", ".xz"}) sources.push_back(path + suffix);
  if (path.ends_with(".tar")) sources.push_back(path.substr(0, path.size() - 2) + "gz");
  return sources;
}

bool MovesFiles(std::string_view command) {
  return command == "mv" || command.starts_with("mv ") ||
         (command.starts_with("rsync ") && command.find(" --remove-s") != std::string_view::npos);
}

}  // namespace shmwarden
