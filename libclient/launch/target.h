// Says what the preload library would do to a program that is about to be started.
#pragma once

#include <cstdint>

namespace shmwarden::launch {

enum class Target : uint8_t {
  kMissing,    // The exec will fail.
  kFits,       // It has our own loader, and calls the C library.
  kIgnoresIt,  // It is static, setuid or written in Go, and would pass the variable on.
  kIsHarmed,   // Its loader would complain, or its sanitizer, or that cannot be ruled out.
};

// These follow "#!". An empty path stands for the file that is open as `directory`.
Target Inspect(int directory, const char* path);
// For the program that execvp would find.
Target InspectOnPath(const char* file);

}  // namespace shmwarden::launch
