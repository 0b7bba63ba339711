// The order in which a job file's lines, the journals' records and late joins reach the core.
#include "tracker/engine/record_reader.h"

#include <deque>

#include "tests/unit/core_fixture.h"
#include "tracker/engine/system_inputs.h"

namespace shmwarden {
namespace {

// Gives what the test has put into `reads`, and has nothing else.
struct ScriptedRecords final : RecordSource {
  std::optional<Records> Read(SteadyTime) override {
    if (fails) return std::nullopt;
    if (reads.empty()) return Records();
    Records next = std::move(reads.front());
    reads.pop_front();
    return next;
  }
  void Resume(const Cursors&) override {}
  bool HasUnread() const override { return false; }
  bool IsCutOff(const Image&) override { return false; }
  JournalState JournalStateOf(const Image&) const override { return journal; }
  std::optional<op::Intend> IntentOf(const Image&) override { return std::nullopt; }
  void FinishJournals(const ProcessKey&, std::optional<uint64_t>) override {}
  bool HasUnreadLines(JobId) const override { return false; }
  void FinishJobFile(JobId) override {}
  bool TakeCursors(Cursors&) override { return false; }
  void Release() override {}
  bool IsCrowded() const override { return false; }
  bool MarkUnsaved() override { return true; }
  void MarkSaved() override {}
  void MarkBehind() override {}

  std::deque<Records> reads;
  bool fails = false;
  JournalState journal = JournalState::kNone;
};

class EarlyLine : public CoreFixture {
 protected:
  void SetUp() override {
    StartJob();
    host_.Make("/a");
  }
  static Records Line() { return {.lines = {{kMainJob, op::Unregister{{Kind::kShm, "/a"}}}}}; }
  Records Register(SteadyTime time) {
    return {.entries = {{kWorker, time, About<op::Register>("/a", Lifetime::kJob, kMade)}}};
  }
  Lines ApplyOnceAndEndJob(std::deque<Records> reads) {
    source_.reads = std::move(reads);
    EXPECT_TRUE(reader_.ApplyRecords(kNever));
    EndJob();
    return Reclaim();
  }

  SystemClock clock_;
  ScriptedRecords source_;
  RecordReader reader_{*core_, source_, host_, host_, clock_};
};

TEST_F(EarlyLine, KeepsAnObjectWhoseOlderRegisterComesInTheNextRead) {
  EXPECT_EQ(ApplyOnceAndEndJob({Line(), Register(clock_.Steady())}), Lines{});
}

TEST_F(EarlyLine, KeepsOneThatWasKeptAndRegisteredAgain) {
  Create(kWorker, "/a", Lifetime::kJob);
  Unregister(kWorker, "/a");
  EXPECT_EQ(ApplyOnceAndEndJob({Line(), Register(clock_.Steady())}), Lines{});
}

TEST_F(EarlyLine, DoesNotUndoANewerRegister) {
  EXPECT_EQ(ApplyOnceAndEndJob({Line(), Register(clock_.Steady() + 1h)}), Lines{"/a job-ended"});
}

TEST_F(EarlyLine, DoesNotKeepASuccessor) {
  const SteadyTime before = clock_.Steady();
  source_.reads = {Line(), Line()};
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  host_.Make("/a");
  EXPECT_EQ(ApplyOnceAndEndJob({Register(before)}), Lines{"/a job-ended"});
}

TEST_F(EarlyLine, KeepsAnExpectedObjectThatComesBetweenTheReads) {
  const SteadyTime before = clock_.Steady();
  const Records line{.lines = {{kMainJob, op::Unregister{{Kind::kShm, "/b"}}}}};
  const auto claim = About<op::Register>("/b", Lifetime::kJob, kExpected);
  source_.reads = {line, line};
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  host_.Make("/b");
  EXPECT_EQ(ApplyOnceAndEndJob({{.entries = {{kWorker, before, claim}}}}), Lines{});
  EXPECT_EQ(table().in_doubt(), 0U);
}

TEST_F(EarlyLine, WaitsForALateSendersRegisterWhileReadsFail) {
  source_.reads = {Line()};
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  reader_.RepeatUnregisters({});
  source_.fails = true;
  ASSERT_FALSE(reader_.ApplyRecords(kNever));
  source_.fails = false;
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  ASSERT_TRUE(core_->Apply(kWorker, About<op::Register>("/a", Lifetime::kJob, kMade), {}).ok());
  reader_.RepeatUnregisters({kWorker});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(EarlyLine, OfTheSecondReadAsksForAnotherTurn) {
  source_.reads = {Line(), Line()};
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  EXPECT_TRUE(reader_.HasMoreToApply());
  ASSERT_TRUE(reader_.ApplyRecords(kNever));
  EXPECT_FALSE(reader_.HasMoreToApply());
}

class LateJoin : public CoreFixture {
 protected:
  void SetUp() override {
    StartJob();
    Create(kWorker, "/a", Lifetime::kCreator, kEndsAtExec);
  }
  // As the router does. Says whether it was applied.
  bool JoinLate(JournalState journal, uint64_t image = kFirstImage + 1) {
    source_.journal = journal;
    const op::Join join{.job = kMainJob, .image = image};
    const bool is_admitted = reader_.AdmitLateJoin(kWorker, join);
    if (is_admitted) {
      reader_.PrepareFor(kWorker, join);
      Send(kWorker, join);
    }
    reader_.ApplyLosses();
    return is_admitted;
  }

  SystemClock clock_;
  ScriptedRecords source_;
  RecordReader reader_{*core_, source_, host_, host_, clock_};
};

TEST_F(LateJoin, DoesNotEndAnImageThatHoldsItsJournal) {
  EXPECT_FALSE(JoinLate(JournalState::kLocked));
  Create(kWorker, "/b", Lifetime::kCreator, kEndsAtExec);
  Join(kWorker, kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kWorker);
  EXPECT_EQ(Reclaim(), Lines{"/b owner-died"});
}

TEST_F(LateJoin, KeepsWhatEitherImageHasIfTheirOrderIsUnknown) {
  EXPECT_TRUE(JoinLate(JournalState::kUnlocked));
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(table().in_doubt(), 1U);
}

TEST_F(LateJoin, EndsAnImageThatWasOnTheSocketToo) {
  EXPECT_TRUE(JoinLate(JournalState::kNone));
  EXPECT_EQ(Reclaim(), Lines{"/a owner-exec"});
}

TEST_F(LateJoin, OfTheSameImagePutsNothingInDoubt) {
  EXPECT_TRUE(JoinLate(JournalState::kLocked, kFirstImage));
  EXPECT_EQ(table().in_doubt(), 0U);
}

}  // namespace
}  // namespace shmwarden
