// The order in which a job file's lines and the journals' records reach the core.
#include "tracker/engine/record_reader.h"

#include "tests/unit/core_fixture.h"
#include "tracker/engine/system_inputs.h"

namespace shmwarden {
namespace {

// Gives what the test has put into `next`, and has nothing else.
struct ScriptedRecords final : RecordSource {
  std::optional<Records> Read(SteadyTime) override { return std::exchange(next, {}); }
  void Resume(const Cursors&) override {}
  bool HasUnread() const override { return false; }
  bool IsCutOff(const ProcessKey&) override { return false; }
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

  Records next;
};

class EarlyLine : public CoreFixture {
 protected:
  void SetUp() override {
    StartJob();
    host_.Make("/a");
    Read({.lines = {{kMainJob, op::Unregister{{Kind::kShm, "/a"}}}}});
  }
  void Read(Records records) {
    source_.next = std::move(records);
    ASSERT_TRUE(reader_.ApplyRecords(kNever));
  }
  Lines RegisterAndEndJob() {
    Read({.entries = {
              {kWorker, clock_.Steady(), About<op::Register>("/a", Lifetime::kJob, kMade)}}});
    EndJob();
    return Reclaim();
  }

  SystemClock clock_;
  ScriptedRecords source_;
  RecordReader reader_{*core_, source_, host_, host_, clock_};
};

TEST_F(EarlyLine, KeepsAnObjectWhoseRegisterComesInTheNextRead) {
  EXPECT_TRUE(reader_.HasMoreToApply());
  EXPECT_EQ(RegisterAndEndJob(), Lines{});
}

TEST_F(EarlyLine, DoesNotKeepASuccessor) {
  Unlink("/a");
  host_.Make("/a");
  EXPECT_EQ(RegisterAndEndJob(), Lines{"/a job-ended"});
}

TEST_F(EarlyLine, CountsNoLongerThanThat) {
  Read({});
  EXPECT_FALSE(reader_.HasMoreToApply());
  EXPECT_EQ(RegisterAndEndJob(), Lines{"/a job-ended"});
}

}  // namespace
}  // namespace shmwarden
