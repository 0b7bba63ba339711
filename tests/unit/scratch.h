// A directory that one test has to itself, and that goes with it.
#pragma once

#include <string>
#include <string_view>

namespace shmwarden {

class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Absolute, and free of links.
  const std::string& root() const { return root_; }
  std::string Path(std::string_view relative) const;
  // These two return the path.
  std::string Write(std::string_view relative, std::string_view content = "") const;
  std::string MakeDirectory(std::string_view relative) const;

 private:
  std::string root_;
};

// Throws if the file cannot be read.
std::string ContentOf(const std::string& path);

}  // namespace shmwarden
