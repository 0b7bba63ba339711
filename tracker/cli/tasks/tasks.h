// The work that root has done as a user. tracker/machine/user_task.h explains why and how.
//
// Each task is defined beside the code that reads its lines.
#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"

namespace shmwarden {

// The first is the task's name.
using TaskWords = std::vector<std::string>;

inline constexpr const char* kRecordsTask = "records";
inline constexpr const char* kLookUpTask = "look-up";
inline constexpr const char* kCleanTask = "clean";
inline constexpr const char* kSweepTask = "sweep";

Status RecordsTask(const TaskWords& words);
Status LookUpTask(const TaskWords& words);
Status CleanTask(const TaskWords& words);
Status SweepTask(const TaskWords& words);
Status ReclaimTask(const TaskWords& words);

// Prints the first line, which is empty.
void SayTrackerHasAnswered();

}  // namespace shmwarden
