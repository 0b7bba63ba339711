// How root gets work done as another user.
//
// Root removes nothing of a user's with its own rights, and reads no user's state with them. It
// runs this same program as that user, and reads the lines that it prints. The user can stop that
// process or take it over. So it inherits nothing of root's, it is limited in time and in output,
// and what it says counts only for that user's own objects.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/sys/fd.h"

namespace shmwarden {

// The hidden command that a task is: `shmwarden for-root --become UID -- WORDS...`.
inline constexpr const char* kTaskCommand = "for-root";

struct TaskOrder {
  std::vector<std::string> words;
  Duration time_limit;
  std::string input = {};  // For its stdin.
};
// A question that people wait for, and work that may well be long.
inline constexpr Duration kTimeToAnswer = 8s;
inline constexpr Duration kTimeToWork = 60s;

class UserTask {
 public:
  using LineReader = std::function<void(std::string_view line)>;

  // The task is to print a first line as soon as the user's tracker has answered, since it gets
  // little time for that.
  UserTask(uint32_t uid, const TaskOrder& order);
  ~UserTask();
  UserTask(const UserTask&) = delete;
  UserTask& operator=(const UserTask&) = delete;

  // Never blocks. Call it when `output` is readable, and several times a second in any case, until
  // it gives the outcome. Users' text in an error is escaped.
  std::optional<Status> Advance(const LineReader& read);
  int output() const { return output_.get(); }

 private:
  Status Spawn(uint32_t uid, const TaskOrder& order);
  Status ReadLines(const LineReader& read);
  std::optional<Status> CheckProcess();

  pid_t pid_ = 0;
  Fd output_;
  Status started_;
  const SteadyTime started_at_ = SteadyNow();
  const Duration time_limit_;
  std::string partial_line_;
  std::string complaint_;
  size_t bytes_read_ = 0;
};

// Runs one task for each of them, several at a time. Returns what went wrong, by user.
std::map<uint32_t, std::string> RunForUsers(
    const std::set<uint32_t>& users, const TaskOrder& order,
    const std::function<void(uint32_t uid, std::string_view line)>& read,
    const std::function<void(size_t done)>& progress);

}  // namespace shmwarden
