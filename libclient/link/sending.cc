// How a change gets on record, from the best case to the worst.
#include "common/kinds/kind_ops.h"
#include "libclient/link/client.h"
#include "libclient/link/launcher.h"
#include "libclient/link/patience.h"

namespace shmwarden {
namespace {

// Whether to lose the message could cost an object, and not just leak one.
bool Spares(const Change& message) {
  if (const auto* claim = std::get_if<op::Register>(&message)) return claim->terms.counted;
  if (const auto* done = std::get_if<op::Unregister>(&message))
    return OpsOf(done->object.kind).Identify(done->object.name).presence != Lookup::kGone;
  return !std::holds_alternative<op::Intend>(message) &&
         !std::holds_alternative<op::CancelIntent>(message) &&
         !std::holds_alternative<op::CountDown>(message) &&
         !std::holds_alternative<op::Detach>(message);
}

}  // namespace

void Client::Intend(const op::Intend& intent) {
  if (intent.terms.lifetime == Lifetime::kJob && !job_) (void)JobDescriptor();
  if (!Start().ok()) return;
  if (journal_) return journal_->SetIntent(intent);
  (void)SendOnSocket(intent);
}

void Client::CancelIntent() {
  if (journal_) return journal_->ClearIntent();
  if (begun_) (void)SendOnSocket(op::CancelIntent{});
}

Status Client::Send(const Change& message) {
  const auto* claim = std::get_if<op::Register>(&message);
  const bool made = claim != nullptr && claim->made;
  if (claim != nullptr && claim->terms.lifetime == Lifetime::kJob && !job_) (void)JobDescriptor();
  // A create has just been through Start, which must not replace the journal under its intent.
  if (!made || !begun_) SHMWARDEN_TRY(Start());
  if (!journal_) return SendOnSocket(message);
  Status status = journal_->Append(message, SteadyNow()) ? Status() : SendPastFullJournal(message);
  if (made) journal_->ClearIntent();
  if (!journal_->TakeHalfFull()) return status;
  // Waking the tracker costs more than many records do, so a busy writer takes more room.
  const bool busy = journal_->written() - written_at_check_ > kBusyBytes;
  if (busy && journal_->bytes() == kSmallJournalBytes)
    ReplaceJournal(4 * kSmallJournalBytes, nullptr);
  WakeTracker();
  return status;
}

// The old file is sealed last, so that the message or its intent is on record at every instant.
bool Client::ReplaceJournal(size_t bytes, const Change* first) {
  Result<JournalWriter> next = JournalWriter::Create(dir_, self_, bytes, JoinMessage());
  if (!next.ok()) return false;
  if (first != nullptr) next->Append(*first, SteadyNow());
  if (journal_) journal_->Mark(journal::kSealed);
  journal_ = std::move(*next);
  written_at_check_ = 0;
  return true;
}

Status Client::SendPastFullJournal(const Change& message) {
  const size_t larger = 4 * journal_->bytes();
  if (larger <= kLargeJournalBytes && ReplaceJournal(larger, &message)) return {};
  // Any answer comes after the journals have been read and freed.
  const Result<Reply> reply =
      WithDeadline([&](SteadyTime deadline) { return AskTracker(dir_, {op::Hello{}}, deadline); });
  if (journal_->Append(message, SteadyNow())) return {};
  if (spent_while_stalled_ < kMostFilesWhileStalled) {
    ++spent_while_stalled_;
    if (ReplaceJournal(kLargeJournalBytes, &message)) return {};
  }
  if (Spares(message)) journal_->Mark(journal::kLostRecords);
  return reply.ok() ? Error{kStorage, "there is no room for a journal"} : reply.error();
}

Status Client::SendOnSocket(const Change& message) {
  const bool was_stalled = stalled_at_.has_value();
  const Result<Reply> reply = Ask({message});
  if (reply.ok() || !IsUnanswered(reply.error()) || !was_stalled || !Spares(message)) {
    return reply.status();
  }
  // A stopped tracker finds it in its queue when it goes on. That queue is short, and most of it is
  // saved for the records that keep an object.
  if ((std::holds_alternative<op::Register>(message) ||
       std::holds_alternative<op::Attach>(message)) &&
      ++spent_while_stalled_ > kMostHoldsWhileStalled) {
    return reply.error();
  }
  Result<Channel> channel = Channel::Connect(dir_);
  SHMWARDEN_TRY(channel);
  return channel->Write(EncodeRequest({message}), SteadyNow());
}

}  // namespace shmwarden
