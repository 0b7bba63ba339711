#include "libclient/link/recorder.h"

#include <sys/stat.h>

#include "common/base/overloaded.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/process.h"
#include "common/sys/scope_marks.h"
#include "libclient/link/journal_budget.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr size_t kMiddleJournalBytes = size_t{16} << 10;
constexpr size_t kLargeJournalBytes = size_t{256} << 10;
// A writer is busy if it goes round a journal of one page once between two check-ups, or round a
// larger one this many times.
constexpr size_t kLapsOfABusyWriter = 8;
constexpr Duration kTimeToFreeHalf = 5ms;
constexpr Duration kCrowdedFor = 100ms;
// A tracker looks at its clients' roots once a second.
constexpr Duration kTimeToBeSeen = 1300ms;
constexpr int kMostJournalsWhileStalled = 16;
constexpr int kMostHoldsWhileStalled = 128;

// Whether to lose the change could cost an object, and not just leak one.
bool MaySpare(const Change& change) {
  return std::visit(Overloaded{
                        [](const op::Register& claim) { return claim.terms.counted; },
                        [](const op::Intend&) { return false; },
                        [](const op::CancelIntent&) { return false; },
                        [](const op::Detach&) { return false; },
                        [](const op::CountDown&) { return false; },
                        [](const auto&) { return true; },
                    },
                    change);
}

// The same, but it spends a system call to rule out the usual case.
bool Spares(const Change& change) {
  const auto* done = std::get_if<op::Unregister>(&change);
  if (done == nullptr) return MaySpare(change);
  return OpsOf(done->object.kind).Identify(done->object.name).presence != Lookup::kGone;
}

// The tracker keeps an object for the sake of these even if it has lost them: the kernel shows it
// an attacher, and a lock shows it a member of a job.
bool ShowsOtherwise(const Change& change) {
  return std::holds_alternative<op::Attach>(change) || std::holds_alternative<op::Join>(change);
}

bool MustBeHeard(const Change& change) { return MaySpare(change) && !ShowsOtherwise(change); }

// Whether it costs no object if the tracker takes it for a word of the program that we exec next.
// The tracker itself tells a join that has come late.
bool IsHarmlessIfLate(const Change& change) {
  return ShowsOtherwise(change) || std::holds_alternative<op::Detach>(change) ||
         (std::holds_alternative<op::Unregister>(change) && !Spares(change));
}

bool AddsAUser(const Change& change) {
  return std::holds_alternative<op::Register>(change) || std::holds_alternative<op::Attach>(change);
}

void NapUntil(SteadyTime end) {
  while (end != SteadyTime() && SteadyNow() < end) Nap(10ms);
}

}  // namespace

void Recorder::Begin(Transport transport) {
  transport_ = transport;
  self_ = SelfKey();
  // A flag of ours is from before an exec, when we may have left records in the socket's queue.
  const bool may_overtake = link_.stalled() && LossFlags::Exists(link_.place(), self_);
  const bool wants_journal = transport == Transport::kJournal && !may_overtake;
  // The tracker may have exited since the greeting, with nothing to watch.
  if (wants_journal && ReplaceJournal(SmallestJournal())) return link_.Wake();
  ShowPresence();
}

// A private scope may get a tracker of release 0.1, which cannot read a journal of one page.
size_t Recorder::SmallestJournal() const {
  return link_.place().IsPrivate() ? kMiddleJournalBytes : journal::kOnePageBytes;
}

bool Recorder::JournalIs(Whereabouts whereabouts) const {
  return journal_ && journal_->Locate(link_.place()) == whereabouts;
}

void Recorder::ShowPresence() {
  if (const Result<OwnedDir> scope = link_.place().OpenScope(); scope.ok()) {
    presence_ = HoldShared(scope->OpenFile(state_file::kClientsLock, O_RDWR | O_CREAT).get());
  }
  flags_.MakeSureOfOne(link_.place(), self_);
}

bool Recorder::TakeAlarm() {
  DropJournalIfCut();
  if (!journal_ || !journal_->TakeReaderGone()) return false;
  return is_alarmed_ = true;
}

// The tracker finds the file short, and so knows that records may be lost.
void Recorder::DropJournalIfCut() {
  if (!journal_ || !journal_->IsCut()) return;
  journal_.reset();
  // It should learn that before it reads what we make next, which is in no doubt.
  (void)link_.Ask({op::Hello{}});
  if (!ReplaceJournal(SmallestJournal())) ShowPresence();
}

// A tracker that had it open can still read it, and any answer comes after that.
void Recorder::LeaveDeletedJournal() {
  if (!journal_->IsReleased(may_spare_until_)) (void)link_.Ask({op::Hello{}});
  const bool has_lost = !journal_->IsReleased(may_spare_until_);
  if (has_lost) ReportLoss();
  if (ReplaceJournal(SmallestJournal())) return;
  journal_->Mark(journal::kSealed);
  journal_.reset();
  ShowPresence();
}

// An empty journal takes no room, and the tracker takes it for one whose records are lost.
void Recorder::ReportLoss() {
  // A directory that we made as another user would be of no use to our tracker.
  if (!link_.place().IsOurUsers()) return LeaveLossNote();
  const Result<StateDir> dir = link_.place().Enter();
  if (!dir.ok()) return LeaveLossNote();
  // Of a process that it has never heard of, it could not say which job's objects are at stake.
  const bool can_be_placed = is_known_ || job_.id() == 0;
  if (!can_be_placed ||
      !dir->journals.OpenFile(ToText(journal::FileName{self_}), O_WRONLY | O_CREAT))
    SetMark(dir->scope, ScopeMark::kDropped);
}

// Only a tracker that knows of us would look for the note, and remove it.
void Recorder::LeaveLossNote() {
  owes_report_ |= !journal_;
  if (!is_known_) return;
  const std::string note = LossNotePath(link_.place().scope_name(), self_);
  if (mknod(note.c_str(), S_IFREG, 0) != 0 && errno != EEXIST) flags_.RaiseAll();
}

// With no flag to raise, we can only stay alive until such a tracker has seen that we have left.
// Returns that time. The caller waits for it last, so that its other waits count towards it.
SteadyTime Recorder::AlertTrackersLeftBehind(const Change& change) {
  if (!MustBeHeard(change) || flags_.RaiseThoseElsewhere() || !is_known_ || link_.stalled())
    return {};
  return SteadyNow() + kTimeToBeSeen;
}

// Says whether paths mean in the journal what they mean to us.
bool Recorder::FollowView() {
  is_astray_ = journal_ && journal_->IsOfAnotherView();
  // The tracker can open the new view only while we live, so we wait until it has looked.
  if (is_astray_ && ReplaceJournal(SmallestJournal())) (void)link_.Ask({op::Hello{}});
  return !is_astray_;
}

void Recorder::CheckUp() {
  if (std::exchange(owes_report_, false)) ReportLoss();
  const bool is_oversized = journal_ && journal_->bytes() > SmallestJournal() &&
                            journal_->written() - written_at_check_ < SmallestJournal();
  if (is_alarmed_ && JournalIs(Whereabouts::kInPlace)) is_alarmed_ = false;
  if (JournalIs(Whereabouts::kDeleted)) {
    LeaveDeletedJournal();
  } else if (transport_ == Transport::kJournal && (!journal_ || is_oversized) && !link_.stalled()) {
    // A stalled tracker would read a new journal before what we have left in its socket.
    ReplaceJournal(SmallestJournal());
  }
  FollowView();
  // Again each time, since its file may have been deleted.
  if (!journal_) ShowPresence();
  written_at_check_ = journal_ ? journal_->written() : 0;
  // The tracker may be a new one that has lost its database.
  joined_on_socket_ = false;
}

void Recorder::Intend(const op::Intend& intent) {
  if (!journal_) return IntendOnSocket(intent);
  if (is_astray_ && !intent.identity.known()) return;
  if (!journal_->SetIntent(intent) && ReplaceJournal(kMiddleJournalBytes))
    journal_->SetIntent(intent);
}

void Recorder::CancelIntent() {
  DropJournalIfCut();
  journal_ ? journal_->ClearIntent() : (void)SendOnSocket(op::CancelIntent{});
}

QuickLane::Outcome Recorder::ClaimQuickly(const QuickClaim& claim) {
  if (!journal_ || is_alarmed_ || is_astray_) return {};
  return lane_.Claim(*journal_, link_.place().user(), claim);
}

// A quiet writer's next record may be long in coming, and it has the time.
bool Recorder::PutOffRemoval(Kind kind, std::string_view name) {
  return journal_ && journal_->bytes() > kMiddleJournalBytes && lane_.PutOffRemoval(kind, name);
}

Status Recorder::Send(const Change& change) {
  const SteadyTime seen_at = AlertTrackersLeftBehind(change);
  Status status = SendHere(change);
  NapUntil(seen_at);
  return status;
}

Status Recorder::SendHere(const Change& change) {
  // A create has come between the last look and this.
  if (EndsIntent(change)) DropJournalIfCut();
  if (!journal_) return SendOnSocket(change);
  if (!IsSafeUnderAnyName(change) && !FollowView()) {
    journal_->ClearIntent();
    return Error{kForbidden,
                 "the tracker cannot see into this process's new root; start the program there"};
  }
  // If there is no room for it, the tracker finds out by itself.
  if (const std::optional<op::Detach> removal = lane_.TakeRemoval())
    journal_->Append(*removal, SteadyNow());
  if (const auto* claim = std::get_if<op::Register>(&change); claim != nullptr && claim->made)
    lane_.NoteMade(claim->object.kind, claim->object.name, claim->identity);
  Status status = journal_->Append(change, SteadyNow()) ? Status() : SendPastFullJournal(change);
  if (EndsIntent(change)) journal_->ClearIntent();
  if (MustBeHeard(change)) MakeSureOfJournal(change);
  if (!journal_ || !journal_->TakeHalfFull()) return status;
  // To wake the tracker costs more than many records do, so a busy writer takes more room.
  const size_t bytes = journal_->bytes();
  const size_t laps = (journal_->written() - written_at_check_) / bytes;
  if (bytes <= kMiddleJournalBytes &&
      laps >= (bytes < kMiddleJournalBytes ? 1 : kLapsOfABusyWriter))
    ReplaceJournal(4 * bytes);
  link_.Wake();
  return status;
}

// The file may have been deleted since the last look, and this may be our last call.
void Recorder::MakeSureOfJournal(const Change& change) {
  may_spare_until_ = journal_->written();
  if (!is_alarmed_ && !journal_->IsReaderGone()) return;
  const Whereabouts whereabouts = journal_->Locate(link_.place());
  if (whereabouts == Whereabouts::kDeleted) LeaveDeletedJournal();
  if (whereabouts == Whereabouts::kOutOfReach && Spares(change)) LeaveLossNote();
}

// To find out takes a look at every journal, which is too slow to repeat for each record.
bool Recorder::HasRoomFor(size_t bytes) {
  if (SteadyNow() < crowded_until_) return false;
  const Result<OwnedDir> journals = link_.place().OpenChild(state_file::kJournals);
  if (!journals.ok() || HasRoomForJournal(*journals, bytes)) return true;
  crowded_until_ = SteadyNow() + kCrowdedFor;
  return false;
}

// The old file is sealed last, so that the change or its intent is on record at every instant.
bool Recorder::ReplaceJournal(size_t bytes, const Change* first) {
  if (JournalIs(Whereabouts::kOutOfReach)) return false;
  // While the tracker runs, small journals go as fast as they come.
  const bool may_pile_up = link_.stalled() || bytes > kMiddleJournalBytes;
  if (may_pile_up && !HasRoomFor(bytes)) return false;
  Result<JournalWriter> next =
      JournalWriter::Create(link_.place(), self_, bytes, job_.JoinRecord());
  if (!next.ok()) return false;
  if (first != nullptr) next->Append(*first, SteadyNow());
  if (journal_) journal_->Mark(journal::kSealed);
  journal_ = std::move(*next);
  flags_.DropTheOneHere();
  written_at_check_ = may_spare_until_ = 0;
  is_alarmed_ = is_astray_ = false;
  is_known_ = true;
  return true;
}

// The tracker is at work on the first half by now. An answer would also wait for the second, and
// then the two processes would take turns instead of running side by side.
bool Recorder::AppendWhenFreed(const Change& change) {
  const SteadyTime end = SteadyNow() + kTimeToFreeHalf;
  while (!link_.stalled() && SteadyNow() < end) {
    Nap(100us);
    if (journal_->Append(change, SteadyNow())) return true;
  }
  return false;
}

Status Recorder::SendPastFullJournal(const Change& change) {
  const size_t larger = 4 * journal_->bytes();
  if (larger <= kLargeJournalBytes && ReplaceJournal(larger, &change)) return {};
  if (journal_->bytes() == kLargeJournalBytes && AppendWhenFreed(change)) return {};
  // Any answer comes after the journals have been read and freed.
  const Result<Reply> reply = link_.Ask({op::Hello{}});
  if (journal_->Append(change, SteadyNow())) return {};
  if (link_.SpendWhileStalled(kMostJournalsWhileStalled) &&
      ReplaceJournal(kLargeJournalBytes, &change))
    return {};
  // A join is not left out here, as the records after it would be taken for the old job's.
  if (Spares(change) && !std::holds_alternative<op::Attach>(change))
    journal_->Mark(journal::kLostRecords);
  return reply.ok() ? Error{kStorage, "there is no room for a journal"} : reply.error();
}

// Whether the tracker has judged the change, for or against. It refuses another user unread.
bool Recorder::WasHeard(const Result<Reply>& reply) const {
  return reply.ok() ||
         !(IsUnanswered(reply.error()) || reply.error().code == kLimit ||
           reply.error().code.name == SystemCode(0).name || !link_.place().IsOurUsers());
}

// A stalled tracker gets none, since each would take a second place in its queue for the end.
void Recorder::IntendOnSocket(const op::Intend& intent) {
  if (link_.stalled()) return;
  const Result<Reply> reply = Ask({intent});
  has_intent_on_socket_ = WasHeard(reply) || IsUnanswered(reply.error());
}

Status Recorder::SendOnSocket(const Change& change) {
  // A new tracker that has lost our join would end the job with this process.
  const auto* claim = std::get_if<op::Register>(&change);
  if (claim != nullptr && claim->terms.lifetime == Lifetime::kJob && !link_.stalled())
    joined_on_socket_ = false;
  const Result<Reply> reply = Ask({change});
  // Past the quota the tracker has ended the intent, but with no connection to spare it has not.
  if (EndsIntent(change) && !reply.ok() && reply.error().code == kLimit && has_intent_on_socket_)
    has_intent_on_socket_ = !Ask({op::CancelIntent{}}).ok();
  // An intent that was left standing could claim a later object of that name.
  const bool ends_intent =
      (EndsIntent(change) || std::holds_alternative<op::CancelIntent>(change)) &&
      std::exchange(has_intent_on_socket_, false);
  if (WasHeard(reply)) return reply.status();
  // With no flag, nothing would tell a program that we exec of what may be waiting in the queue.
  if (IsUnanswered(reply.error()) && !journal_ && !flags_.HasOneHere() && !IsHarmlessIfLate(change))
    ReportLoss();
  if (!ends_intent && !Spares(change)) return reply.status();
  // The socket's queue is short, and most of it is saved for the changes that keep an object.
  const bool may_post =
      IsUnanswered(reply.error()) &&
      (ends_intent || !AddsAUser(change) || link_.SpendWhileStalled(kMostHoldsWhileStalled));
  if (may_post && link_.Post({change}, !ShowsOtherwise(change)).ok()) return {};
  if (!ShowsOtherwise(change)) ReportLoss();
  return reply.error();
}

void Recorder::MoveIn() {
  ShowPresence();
  (void)Rejoin();
}

Status Recorder::Rejoin() {
  joined_on_socket_ = true;  // Or the join would be sent ahead of itself.
  Status status = Send(job_.JoinRecord());
  // That holds though it is not on record yet.
  if (!status.ok() && status.error().code == kStorage) status = {};
  joined_on_socket_ = status.ok();
  is_known_ |= status.ok();
  return status;
}

Result<Reply> Recorder::Ask(const Request& request) {
  if (!journal_ && !joined_on_socket_ && !std::holds_alternative<Query>(request.body))
    SHMWARDEN_TRY(Rejoin());
  return link_.Ask(request);
}

void Recorder::WakeTracker() {
  if (journal_) link_.Wake();
}

void Recorder::MarkUnreliable() noexcept {
  if (!journal_ || journal_->IsCut()) return;
  journal_->ClearIntent();
  journal_->Mark(journal::kLostRecords);
}

void Recorder::SendOnlyToSpare(const Change& change) {
  // An intent that was left standing would claim the object when this process ends.
  if (EndsIntent(change)) return CancelIntent();
  const SteadyTime seen_at = AlertTrackersLeftBehind(change);
  if (Spares(change)) (void)SendOnSocket(change);
  NapUntil(seen_at);
}

void Recorder::AfterFork() {
  if (journal_) journal_->Forget();
  journal_.reset();
  lane_ = {};
  flags_.DropAll();
  is_alarmed_ = is_astray_ = owes_report_ = false;
  joined_on_socket_ = has_intent_on_socket_ = is_known_ = false;
}

}  // namespace shmwarden
