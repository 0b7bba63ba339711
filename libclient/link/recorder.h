// Gets each change on record, by the best way that is left:
//
//   1. The journal. That is a copy into shared memory, and it outlives the tracker.
//   2. A larger journal, if that one is full.
//   3. The same, after waiting for the tracker to make room.
//   4. More journals, up to a limit, while the tracker is stalled.
//   5. A mark that records were lost, on which the tracker keeps all that they might have spared.
//
// With no journal, by choice or for lack of room, each change goes over the socket. If that brings
// no answer, a change that spares an object or ends an intent is left in the socket's queue, and if
// that is full too, there is again a mark. A process that cannot get into the state directory to
// make one leaves a note in /dev/shm, and one that cannot do that either raises its flag.
#pragma once

#include <cstdint>
#include <optional>

#include "libclient/link/job_membership.h"
#include "libclient/link/journal_writer.h"
#include "libclient/link/loss_flags.h"
#include "libclient/link/quick_lane.h"
#include "libclient/link/tracker_link.h"

namespace shmwarden {

class Recorder {
 public:
  enum class Transport : uint8_t { kJournal, kSocket };

  Recorder(TrackerLink& link, const JobMembership& job) : link_(link), job_(job) {}

  void Begin(Transport transport);
  // Makes a journal if there is none, if it has been deleted or cut, if it is of another view, or
  // if it is larger than is needed now.
  void CheckUp();
  // Whether CheckUp cannot wait. It must be asked before each Intend or Send.
  bool TakeAlarm();

  void Intend(const op::Intend& intent);
  void CancelIntent();
  Status Send(const Change& change);
  QuickLane::Outcome ClaimQuickly(const QuickClaim& claim);
  // False if the caller must send that news itself.
  bool PutOffRemoval(Kind kind, std::string_view name);
  // A process without a journal talks to whichever tracker is at the path, and that is another
  // once it has a new /dev/shm.
  bool HasMovedAway() const { return flags_.AreAllElsewhere(); }
  void MoveIn();
  // After this process has changed its job.
  Status Rejoin();
  // The tracker hears who we are before it hears a change.
  Result<Reply> Ask(const Request& request);
  void WakeTracker();
  // Whether a tracker has been sent our join, and so can act on a mark of ours.
  bool IsKnown() const { return is_known_; }
  bool HasJournal() const { return journal_.has_value(); }

  // These two are for when tracking is off. The journal is not written to again.
  void MarkUnreliable() noexcept;
  void SendOnlyToSpare(const Change& change);

  void AfterFork();

 private:
  bool ReplaceJournal(size_t bytes, const Change* first = nullptr);
  using Whereabouts = JournalWriter::Whereabouts;

  bool JournalIs(Whereabouts whereabouts) const;
  size_t SmallestJournal() const;
  bool HasRoomFor(size_t bytes);
  void DropJournalIfCut();
  void LeaveDeletedJournal();
  void ShowPresence();
  void ReportLoss();
  void LeaveLossNote();
  SteadyTime AlertTrackersLeftBehind(const Change& change);
  Status SendHere(const Change& change);
  void MakeSureOfJournal(const Change& change);
  bool FollowView();
  bool AppendWhenFreed(const Change& change);
  Status SendPastFullJournal(const Change& change);
  bool WasHeard(const Result<Reply>& reply) const;
  void IntendOnSocket(const op::Intend& intent);
  Status SendOnSocket(const Change& change);

  TrackerLink& link_;
  const JobMembership& job_;
  Transport transport_ = Transport::kJournal;
  ProcessKey self_;
  std::optional<JournalWriter> journal_;
  QuickLane lane_;
  LossFlags flags_;
  SteadyTime crowded_until_;
  uint64_t written_at_check_ = 0;
  // The end of the journal's last record that may have spared something.
  uint64_t may_spare_until_ = 0;
  Mapping presence_;         // Without a journal, this lock shows other scopes that we live.
  bool is_alarmed_ = false;  // The journal's reader has gone, and we have not seen the file since.
  bool is_astray_ = false;   // At the last look, the journal was of another view.
  // A loss has only its note, which would count for nothing once we had a journal.
  bool owes_report_ = false;
  bool joined_on_socket_ = false;
  bool has_intent_on_socket_ = false;  // The tracker may have it, and so must hear of its end.
  bool is_known_ = false;              // A join of ours has gone out.
};

}  // namespace shmwarden
