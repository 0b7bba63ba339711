// What `stage` does with its arguments, and what it says while it works.
#pragma once

#include <functional>

#include "tracker/cli/command.h"
#include "tracker/stage/staging.h"

namespace shmwarden {

struct Staged {
  StagePlace place;
  StagedCopy copy;

  // A failure is a warning, since the job's work is done.
  void Leave();
};

// It calls `go_on` often, and ends with its error.
Result<Staged> StageAsAsked(const Arguments& arguments, const std::function<Status()>& go_on);

}  // namespace shmwarden
