// A tracker, a directory and names for this test program alone.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <shmwarden/shmwarden.hpp>

inline const std::string& ScratchDirectory() {
  static const std::string kPath = [] {
    std::string path = std::filesystem::temp_directory_path() / "shmwarden-XXXXXX";
    return std::string(mkdtemp(path.data()));
  }();
  return kPath;
}

inline std::string UniqueName() {
  static std::atomic<int> count;
  return "/" + std::filesystem::path(ScratchDirectory()).filename().string() +
         std::to_string(++count);
}

inline bool SegmentExists(const std::string& name) {
  return std::filesystem::exists("/dev/shm" + name);
}
inline void Sweep() { shmwarden::Query(R"({"op":"sweep"})"); }

// Runs `work` in a child, which is then killed. An exception there fails the test.
inline void InKilledChild(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
      (void)raise(SIGKILL);
    } catch (const std::exception& failure) {
      std::cerr << failure.what() << '\n';
    }
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

// The errno and the message of what `work` throws.
inline std::pair<int, std::string> FailureOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::system_error& failure) {
    return {failure.code().value(), failure.what()};
  }
  return {};
}
