// This process's side of the tracker. It lives inside other people's programs, and all of its shape
// follows from that.
//
// It starts no thread, installs no signal handler, and keeps no connection or directory open: a
// program may close or inherit any descriptor behind a library's back. What must last, the locks
// that show the tracker that we live, is held through mappings. It never waits long, and whatever
// becomes of the tracker, the program's own call goes ahead.
//
// There are three parts, and this class only says in which order they are used:
//
//   TrackerLink     reaches the tracker, starts one, and rations the time spent waiting for it
//   JobMembership   which job this process is in, and its hold on that job's file
//   Recorder        gets each change on record: in the journal, or failing that over the socket
//
// Nothing happens until the first call. That greets the tracker, which answers only when it has
// finished with what an earlier run left, and then makes the journal. Later calls check up on both,
// at most once a second. The child of a fork starts over, but keeps its parent's job.
//
// If one of our own checks fails, or memory runs out, tracking is switched off for good. The
// program goes on, and all that it owns is kept, since we can no longer vouch for the record of it.
// That takes a journal to say so. Without one, only the unregisters still get through.
//
// It is not thread-safe. Reach it through a Session.
#pragma once

#include <cstdint>
#include <string_view>

#include "libclient/link/job_membership.h"
#include "libclient/link/recorder.h"
#include "libclient/link/tracker_link.h"

namespace shmwarden {

class Client {
 public:
  // A tracker that is only slow or stopped is no failure.
  Status Start();
  // What came of the last try to begin.
  const Status& health() const { return health_; }

  // Says that a create is about to be tried. End it by sending the register, or with CancelIntent.
  void Intend(const op::Intend& intent);
  void CancelIntent();
  // Records a change, without waiting for the tracker where there is a journal.
  Status Send(const Change& given);
  // Either all is recorded or nothing has been done, in which case the usual way is to be taken.
  QuickLane::Outcome ClaimQuickly(const QuickClaim& claim);
  bool PutOffRemoval(Kind kind, std::string_view name) {
    return phase_ == Phase::kTracking && recorder_.PutOffRemoval(kind, name);
  }
  // Waits for the answer.
  Result<Reply> Ask(const Request& request);
  // Has the tracker read the journal now.
  void WakeTracker();

  // Opens a job if this process is in none.
  Result<int> JobDescriptor();
  // The same, for a Python whose workers may write to it.
  Result<int> JobDescriptorForWorkers();
  // From a descriptor that a parent has passed on.
  Status JoinJob(int fd);
  // The job of `run --native`, which every descendant belongs to.
  Result<int> OpenTreeJob();
  JobId job() const { return job_.id(); }

  // How many times this process has claimed or asked anything. It needs no session.
  static uint64_t CountClaims();
  // Whose tracker it has, once it has one.
  std::optional<uid_t> user() const;
  // Where the tracker is, or will be looked for.
  StatePlace place() const;
  void SwitchOff() noexcept;
  void AfterFork();

 private:
  enum class Phase : uint8_t { kNew, kTracking, kOff };

  // Runs `work`, and switches tracking off if it throws.
  template <typename Work>
  auto Guarded(Work work) -> decltype(work());
  Status Begin();
  void MoveIn();
  Result<int> OpenJob(bool whole_tree);
  // An object that is to last as long as the job needs a job for the workers to inherit.
  void PrepareFor(const Terms& terms);

  Phase phase_ = Phase::kNew;
  Status health_;
  std::optional<SteadyTime> checked_at_;
  TrackerLink link_;
  JobMembership job_;
  Recorder recorder_{link_, job_};
};

}  // namespace shmwarden
