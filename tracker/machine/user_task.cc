#include "tracker/machine/user_task.h"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr Duration kTimeToFirstLine = 4s;
constexpr size_t kMostTasksAtOnce = 8;
constexpr size_t kLongestTaskLine = size_t{4} << 20;
constexpr size_t kMostTaskOutput = size_t{256} << 20;
constexpr size_t kReadsAtATime = 16;
constexpr size_t kLongestComplaint = 400;
constexpr std::string_view kComplaintStart = "shmwarden: ";

Result<Fd> FileWith(std::string_view text) {
  Fd file(memfd_create("shmwarden-task", MFD_CLOEXEC));
  const bool is_written =
      file && pwrite(file.get(), text.data(), text.size(), 0) == std::ssize(text);
  if (!is_written) return SystemError("cannot write a task's input");
  return file;
}

}  // namespace

UserTask::UserTask(uint32_t uid, const TaskOrder& order) : time_limit_(order.time_limit) {
  started_ = Spawn(uid, order);
}

// It may be stuck in the kernel, where even SIGKILL takes time. Then it is left as a zombie.
UserTask::~UserTask() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  const SteadyTime deadline = SteadyNow() + 100ms;
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && SteadyNow() < deadline) Nap(1ms);
}

Status UserTask::Spawn(uint32_t uid, const TaskOrder& order) {
  const Result<Fd> input_file = FileWith(order.input);
  SHMWARDEN_TRY(input_file);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  output_ = Fd(ends[0]);
  const Fd their_end(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);

  std::vector<std::string> all{"shmwarden", kTaskCommand, "--become", fmt::to_string(uid), "--"};
  all.insert(all.end(), order.words.begin(), order.words.end());
  std::vector<char*> arguments(all.size() + 1);
  for (size_t index = 0; index < all.size(); ++index) arguments[index] = all[index].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input_file->get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, their_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, their_end.get(), STDERR_FILENO);
  // If the caller's parent ignored it, there would be no status to wait for.
  (void)signal(SIGCHLD, SIG_DFL);
  std::array<char*, 1> no_environment{};
  const int failure = posix_spawn(&pid_, "/proc/self/exe", &files, nullptr, arguments.data(),
                                  no_environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (failure == 0) return {};
  pid_ = 0;
  return SystemError("cannot start shmwarden", failure);
}

std::optional<Status> UserTask::Advance(const LineReader& read) {
  if (!started_.ok()) return started_;
  if (const Status lines = ReadLines(read); !lines.ok()) return lines;
  if (std::optional<Status> ending = CheckProcess()) return ending;
  const Duration age = SteadyNow() - started_at_;
  if (bytes_read_ == 0 && age > kTimeToFirstLine)
    return Error{kTimedOut, "the tracker does not answer"};
  if (age > time_limit_) return Error{kTimedOut, "the work has taken too long"};
  return std::nullopt;
}

Status UserTask::ReadLines(const LineReader& read) {
  std::array<char, 65536> chunk;
  for (size_t reads = 0; output_ && reads < kReadsAtATime; ++reads) {
    const ssize_t got = ::read(output_.get(), chunk.data(), chunk.size());
    if (got == 0) output_ = Fd();
    if (got <= 0) break;
    bytes_read_ += static_cast<size_t>(got);
    std::string_view text(chunk.data(), static_cast<size_t>(got));
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
      const std::string line = std::exchange(partial_line_, {}).append(text.substr(0, end));
      if (!line.starts_with(kComplaintStart))
        read(line);
      else
        complaint_ = Printable(
            Prefix(std::string_view(line).substr(kComplaintStart.size()), kLongestComplaint));
    }
    partial_line_ += text;
    if (partial_line_.size() > kLongestTaskLine || bytes_read_ > kMostTaskOutput)
      return Error{kLimit, "the answer is too long"};
  }
  return {};
}

std::optional<Status> UserTask::CheckProcess() {
  siginfo_t state{};
  // While its pipe is open there may be more to read.
  const int wanted = output_ ? WSTOPPED : WSTOPPED | WEXITED;
  if (waitid(P_PID, static_cast<id_t>(pid_), &state, wanted | WNOHANG) != 0 || state.si_pid == 0)
    return std::nullopt;
  if (state.si_code == CLD_STOPPED) return Error{kUnavailable, "the work was stopped by a signal"};
  pid_ = 0;
  if (state.si_code == CLD_EXITED && state.si_status == 0) return Status();
  return Error{kUnavailable, complaint_.empty() ? "the work was cut short" : complaint_};
}

std::map<uint32_t, std::string> RunForUsers(
    const std::set<uint32_t>& users, const TaskOrder& order,
    const std::function<void(uint32_t uid, std::string_view line)>& read,
    const std::function<void(size_t done)>& progress) {
  std::map<uint32_t, std::string> failures;
  std::map<uint32_t, UserTask> running;
  const SteadyTime last_start = SteadyNow() + 2 * order.time_limit;
  auto next = users.begin();
  for (size_t done = 0; !running.empty() || (next != users.end() && SteadyNow() < last_start);) {
    for (; next != users.end() && running.size() < kMostTasksAtOnce && SteadyNow() < last_start;
         ++next)
      running.try_emplace(*next, *next, order);
    std::vector<pollfd> outputs;
    bool is_one_exiting = false;
    for (const auto& [uid, task] : running) {
      outputs.push_back({task.output(), POLLIN, 0});
      is_one_exiting |= task.output() < 0;
    }
    poll(outputs.data(), outputs.size(), is_one_exiting ? 1 : 100);
    for (auto one = running.begin(); one != running.end();) {
      const uint32_t uid = one->first;
      const auto outcome = one->second.Advance([&](std::string_view line) { read(uid, line); });
      if (outcome && !outcome->ok()) failures[uid] = outcome->error().message;
      done += outcome ? 1 : 0;
      one = outcome ? running.erase(one) : std::next(one);
    }
    progress(done);
  }
  for (; next != users.end(); ++next) failures[*next] = "the other users have taken all the time";
  return failures;
}

}  // namespace shmwarden
