// Passes a run on to a program that one of its processes starts.
//
// The preload library goes only to a program that it fits, as a second LD_PRELOAD at the end of the
// environment. The loader heeds the last one, and the library then renames it, so the program finds
// its own variable as it was and passes nothing on to other machines or containers.
//
// Where the library cannot follow, a descriptor of the run's file does, so that the run lasts as
// long as that program.
#pragma once

#include <alloca.h>

#include <cstddef>
#include <string_view>

#include "libclient/launch/target.h"

namespace shmwarden::launch {

// It is as long as "LD_PRELOAD", which is renamed in place.
inline constexpr const char* kRenamedPreload = "SHMWARDEN_";
inline constexpr std::string_view kBootDirectory = "/shmwarden/_boot";

struct Parts {
  const char* library;
  const char* boot;  // The shim's entry of PYTHONPATH, or "".
  const char* run_file;
  bool stays_in_place;  // Under --native the library stays in LD_PRELOAD, unless it does harm.
};

// Takes a shared lock on the run's file, which is open as `fd`.
bool LockRunFile(int fd);

class Handover {
 public:
  Handover(const Parts& parts, Target target, char* const* environment);
  // For an exec that has failed, or a spawn. It leaves errno as it was.
  ~Handover();
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;

  bool adds_library() const { return adds_library_; }
  bool loads_library() const { return loads_library_; }

  // Calls `start` with the new program's environment, which is on the stack.
  template <typename Start>
  auto With(Start start) const {
    const size_t bytes = BytesNeeded();
    return start(bytes != 0 ? Write(alloca(bytes)) : environment_);
  }

 private:
  void PassDescriptor();
  // 0 if the environment is to stay as it is.
  size_t BytesNeeded() const;
  char* const* Write(void* memory) const;

  const Parts parts_;
  char* const* const environment_;
  size_t entries_ = 0;
  std::string_view preload_;
  std::string_view python_path_;
  bool adds_library_ = false;
  bool drops_library_ = false;
  bool loads_library_ = false;
  bool adds_boot_ = false;
  int descriptor_ = -1;
};

}  // namespace shmwarden::launch
