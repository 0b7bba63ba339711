#include "tests/unit/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

namespace shmwarden {

namespace fs = std::filesystem;

Scratch::Scratch() : root_(fs::canonical(fs::temp_directory_path()) / "shmwarden-unit-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), root_);
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Scratch::Path(std::string_view relative) const { return fs::path(root_) / relative; }

std::string Scratch::Write(std::string_view relative, std::string_view content) const {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(Path(relative), std::ios::binary);
  file << content << std::flush;
  return Path(relative);
}

std::string Scratch::MakeDirectory(std::string_view relative) const {
  fs::create_directories(Path(relative));
  return Path(relative);
}

std::string ContentOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace shmwarden
