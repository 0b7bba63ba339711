// This process's side of the tracker: its journal, its job, and how long it is willing to wait.
// Not thread-safe; reach it through a Session.
//
// It keeps no connection open. A descriptor can be closed or inherited behind a library's back, and
// a connection for each request costs only microseconds.
#pragma once

#include <cstdint>
#include <optional>

#include "libclient/link/channel.h"
#include "libclient/link/job_file.h"
#include "libclient/link/journal_writer.h"

namespace shmwarden {

class Client {
 public:
  // The first call waits for the tracker's recovery. Later ones check on it, once a second at most.
  // A tracker that is only slow or stopped is no failure.
  Status Start();

  // Says that a create is about to be tried. End it with Send or CancelIntent.
  void Intend(const op::Intend& intent);
  void CancelIntent();
  // Records a change, without waiting for the tracker where there is a journal.
  Status Send(const Change& message);
  // Waits for the answer.
  Result<Reply> Ask(const Request& request);
  // Has the tracker read the journal now.
  void WakeTracker();

  // Opens a job if this process is in none.
  Result<int> JobDescriptor();
  Status JoinJob(int fd);
  // The job of `run --native`, which every descendant belongs to.
  Result<int> OpenTreeJob();
  JobId job() const { return job_ ? job_->id() : 0; }
  const StateDir& dir() const { return dir_; }

  void AfterFork();

 private:
  Status Begin();
  void CheckUp();
  op::Join JoinMessage() const;
  Status Rejoin();
  bool ReplaceJournal(size_t bytes, const Change* first);
  Status SendPastFullJournal(const Change& message);
  Status SendOnSocket(const Change& message);
  // Runs `wait` with a deadline, unless the tracker has timed out and not answered since.
  template <typename Wait>
  auto WithDeadline(Wait wait) -> decltype(wait(SteadyTime()));

  bool begun_ = false;
  Status health_;
  StateDir dir_;
  ProcessKey self_;
  std::optional<JobFile> job_;
  bool whole_tree_ = false;
  bool wants_journal_ = true;
  std::optional<JournalWriter> journal_;
  Mapping presence_;  // Without a journal, this shows other scopes that we live.
  bool joined_on_socket_ = false;
  SteadyTime checked_at_;
  uint64_t written_at_check_ = 0;
  std::optional<SteadyTime> stalled_at_;
  int spent_while_stalled_ = 0;  // Journals, or without them places in the socket's queue.
};

}  // namespace shmwarden
