// How the simulated clients' words reach the engine.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "schema/codec.h"
#include "tests/sim/machine.h"
#include "tracker/engine/engine.h"

namespace shmwarden::sim {

// All journals and job files, as one list. What has been released is gone for good, and the rest is
// read again after a crash.
class FakeRecords final : public RecordSource {
 public:
  FakeRecords(World& world, FakeClock& clock, Chance& chance, Meanwhile meanwhile)
      : world_(world), clock_(clock), chance_(chance), meanwhile_(std::move(meanwhile)) {}

  // Otherwise a read fails now and then.
  void SetReliable(bool reliable) { reliable_ = reliable; }

  void Journal(const ProcessKey& sender, const Change& change);
  void JobLine(JobId job, const WorkerChange& change);
  void LeaveIntent(const ProcessKey& maker, const op::Intend& intent) { intents_[maker] = intent; }
  // In place of a record, there is only the mark that one was lost.
  void Drop(const ProcessKey& sender);
  // These two delete files while no tracker has them open.
  void LoseJournal(const Image& image);
  void LoseEverything();
  // Whether a record about that place could still be read. With `lines_only`, a line of a job file.
  bool HasUnreleased(Place place, bool lines_only) const;

  bool HasUnreleasedLines() const;

  void Resume(const Cursors& cursors) override;
  std::optional<Records> Read(SteadyTime cutoff) override;
  bool HasUnread() const override { return read_ < released_ + written_.size(); }
  bool IsCutOff(const Image& /*client*/) override { return false; }
  JournalState JournalStateOf(const Image& /*image*/) const override { return JournalState::kNone; }
  std::optional<op::Intend> IntentOf(const Image& image) override;
  void FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) override;
  bool HasUnreadLines(JobId /*job*/) const override { return false; }
  void FinishJobFile(JobId /*job*/) override {}
  bool TakeCursors(Cursors& cursors) override;
  void Release() override;
  bool IsCrowded() const override { return read_ - released_ > kMostUnreleased; }
  bool MarkUnsaved() override { return is_marked_ = true; }
  void MarkSaved() override { is_marked_ = has_released_unsaved_ = false; }
  // Here the end of an intent is always a journal's record, which a successor reads again.
  void MarkBehind() override {}

 private:
  static constexpr size_t kMostUnreleased = 20;

  struct Written {
    SteadyTime time;
    std::variant<Records::Entry, Records::Line> record;
    bool is_dropped = false;
    bool is_deleted = false;
  };

  World& world_;
  FakeClock& clock_;
  Chance& chance_;
  Meanwhile meanwhile_;
  bool reliable_ = false;
  std::deque<Written> written_;
  size_t released_ = 0;
  size_t read_ = 0;
  std::map<ProcessKey, op::Intend> intents_;
  std::vector<ProcessKey> finished_;
  std::map<ProcessKey, op::Join> released_joins_;  // A journal's header has its last one.
  std::vector<Image> vanished_;
  bool is_first_read_ = true;
  bool is_marked_ = false;
  bool has_released_unsaved_ = false;
  // A failed read ends the turn before a loss is applied, which then covers newer objects too.
  bool has_told_of_loss_ = false;
  bool is_loss_put_off_ = false;
};

// The socket. What is in it is lost with the tracker, and a client that waits then asks again.
class FakeClients final : public SocketClients {
 public:
  struct Sent {
    Place place;
    ProcessKey sender;
    RequestBody body;
    ProcessKey heir;  // For a transfer.
    // Both are empty if the sender does not wait. The first is told whether this is a second try.
    std::function<void(const Status&, bool repeated)> on_applied;
    std::function<void()> on_answered;
  };

  FakeClients(World& world, Chance& chance, Meanwhile meanwhile)
      : world_(world), chance_(chance), meanwhile_(std::move(meanwhile)) {}

  void Send(Sent sent);
  // Its sender, its heir and its place wait for the answer.
  bool Involves(const ProcessKey& process) const;
  bool Involves(Place place) const;
  bool empty() const { return pending_.empty(); }
  // Whether a crash now would lose something that nobody will send again.
  bool HoldsLastWords() const;
  bool HasUnapplied() const;
  // A query that waits has the tracker look at everything.
  void SetQueryWaiting(bool waiting) { query_waiting_ = waiting; }
  void Reconnect(Engine& engine);

  void Receive(bool all) override;
  std::set<ProcessKey> ApplyChanges() override;
  bool HasQueries() const override { return query_waiting_; }
  bool HasAnswerableQueries() const override { return false; }
  void AnswerQueries() override;
  void SendAnswers(const Status& commit, bool swept) override;

 private:
  enum class Stage : uint8_t { kSent, kReceived, kApplied };
  struct Pending {
    Sent sent;
    Stage stage = Stage::kSent;
    bool repeated = false;
  };

  Status Apply(const Sent& sent);

  World& world_;
  Chance& chance_;
  Meanwhile meanwhile_;
  Engine* engine_ = nullptr;
  std::deque<Pending> pending_;
  bool query_waiting_ = false;
  bool has_answered_unsaved_ = false;
};

}  // namespace shmwarden::sim
