#include "libclient/link/recorder.h"

#include "common/base/overloaded.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

constexpr size_t kSmallJournalBytes = size_t{16} << 10;
constexpr size_t kLargeJournalBytes = size_t{256} << 10;
constexpr size_t kBusyBytes = size_t{128} << 10;  // Between two check-ups.
constexpr int kMostJournalsWhileStalled = 16;
constexpr int kMostHoldsWhileStalled = 128;

// Whether to lose the change could cost an object, and not just leak one.
bool Spares(const Change& change) {
  return std::visit(Overloaded{
                        [](const op::Register& claim) { return claim.terms.counted; },
                        [](const op::Unregister& done) {
                          return OpsOf(done.object.kind).Identify(done.object.name).presence !=
                                 Lookup::kGone;
                        },
                        [](const op::Intend&) { return false; },
                        [](const op::CancelIntent&) { return false; },
                        [](const op::Detach&) { return false; },
                        [](const op::CountDown&) { return false; },
                        [](const auto&) { return true; },
                    },
                    change);
}

bool EndsIntent(const Change& change) {
  const auto* claim = std::get_if<op::Register>(&change);
  return claim != nullptr && claim->made;
}

bool AddsAUser(const Change& change) {
  return std::holds_alternative<op::Register>(change) || std::holds_alternative<op::Attach>(change);
}

}  // namespace

void Recorder::Begin(Transport transport) {
  transport_ = transport;
  self_ = SelfKey();
  // The tracker may have exited since the greeting, with nothing to watch.
  if (transport == Transport::kJournal && ReplaceJournal(kSmallJournalBytes)) return link_.Wake();
  if (const Result<OwnedDir> scope = link_.place().OpenScope(); scope.ok()) {
    presence_ = HoldShared(scope->OpenFile(state_file::kClientsLock, O_RDWR | O_CREAT).get());
  }
}

void Recorder::CheckUp() {
  const bool is_oversized = journal_ && journal_->bytes() > kSmallJournalBytes &&
                            !link_.stalled() &&
                            journal_->written() - written_at_check_ < kSmallJournalBytes;
  if (transport_ == Transport::kJournal &&
      (!journal_ || is_oversized || !journal_->IsIn(link_.place()))) {
    ReplaceJournal(kSmallJournalBytes);
  }
  written_at_check_ = journal_ ? journal_->written() : 0;
  // The tracker may be a new one that has lost its database.
  joined_on_socket_ = false;
}

void Recorder::Intend(const op::Intend& intent) {
  journal_ ? journal_->SetIntent(intent) : (void)SendOnSocket(intent);
}

void Recorder::CancelIntent() {
  journal_ ? journal_->ClearIntent() : (void)SendOnSocket(op::CancelIntent{});
}

Status Recorder::Send(const Change& change) {
  if (!journal_) return SendOnSocket(change);
  Status status = journal_->Append(change, SteadyNow()) ? Status() : SendPastFullJournal(change);
  if (EndsIntent(change)) journal_->ClearIntent();
  if (!journal_->TakeHalfFull()) return status;
  // To wake the tracker costs more than many records do, so a busy writer takes more room.
  const bool is_busy = journal_->written() - written_at_check_ > kBusyBytes;
  if (is_busy && journal_->bytes() == kSmallJournalBytes) ReplaceJournal(4 * kSmallJournalBytes);
  link_.Wake();
  return status;
}

// The old file is sealed last, so that the change or its intent is on record at every instant.
bool Recorder::ReplaceJournal(size_t bytes, const Change* first) {
  Result<JournalWriter> next =
      JournalWriter::Create(link_.place(), self_, bytes, job_.JoinRecord());
  if (!next.ok()) return false;
  if (first != nullptr) next->Append(*first, SteadyNow());
  if (journal_) journal_->Mark(journal::kSealed);
  journal_ = std::move(*next);
  written_at_check_ = 0;
  return true;
}

Status Recorder::SendPastFullJournal(const Change& change) {
  const size_t larger = 4 * journal_->bytes();
  if (larger <= kLargeJournalBytes && ReplaceJournal(larger, &change)) return {};
  // Any answer comes after the journals have been read and freed.
  const Result<Reply> reply = link_.Ask({op::Hello{}});
  if (journal_->Append(change, SteadyNow())) return {};
  if (link_.SpendWhileStalled(kMostJournalsWhileStalled) &&
      ReplaceJournal(kLargeJournalBytes, &change))
    return {};
  if (Spares(change)) journal_->Mark(journal::kLostRecords);
  return reply.ok() ? Error{kStorage, "there is no room for a journal"} : reply.error();
}

Status Recorder::SendOnSocket(const Change& change) {
  const bool was_stalled = link_.stalled();
  const Result<Reply> reply = Ask({change});
  if (reply.ok() || !IsUnanswered(reply.error()) || !was_stalled || !Spares(change))
    return reply.status();
  // The socket's queue is short, and most of it is saved for the changes that keep an object.
  if (AddsAUser(change) && !link_.SpendWhileStalled(kMostHoldsWhileStalled)) return reply.error();
  return link_.Post({change});
}

Status Recorder::Rejoin() {
  joined_on_socket_ = true;  // Or the join would be sent ahead of itself.
  Status status = Send(job_.JoinRecord());
  joined_on_socket_ = status.ok();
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
  if (!journal_) return;
  journal_->ClearIntent();
  journal_->Mark(journal::kLostRecords);
}

void Recorder::SendOnlyToSpare(const Change& change) {
  // An intent that was left standing would claim the object when this process ends.
  if (EndsIntent(change)) return CancelIntent();
  if (Spares(change)) (void)SendOnSocket(change);
}

void Recorder::AfterFork() {
  if (journal_) journal_->Forget();
  journal_.reset();
  joined_on_socket_ = false;
}

}  // namespace shmwarden
