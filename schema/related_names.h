// A new file can hold the only copy of an older one's data. These tell when, by names alone.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmwarden {

// What it may be named after: "a.tar" and "a" for "a.tar.gz", and "db" for "db-wal".
std::vector<std::string> StemsOf(const std::string& path);
// Those, and what it may have been unpacked from: "a.gz" for "a", and "a.tgz" for "a.tar".
std::vector<std::string> SourcesOf(const std::string& path);
// Whether that command makes a file only to remove its original, on another file system.
bool MovesFiles(std::string_view command);

}  // namespace shmwarden
