// Lines of the job file, from workers that lack the shim.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

class WorkerLine : public CoreFixture {
 protected:
  static constexpr bool kBornInJob = true;
  static constexpr bool kOlderThanJob = false;

  void SetUp() override {
    StartJob();
    host_.Make("/a");
  }
  void Line(Op op, bool born_in_job = kBornInJob, uint16_t flags = 0) {
    core_->ApplyFromWorker(kMainJob, About(op, "/a", Lifetime::kDefault, flags), born_in_job, {});
  }
};

TEST_F(WorkerLine, RegisterOfANewUnownedObjectIsACreateForTheJob) {
  Line(Op::kRegister);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, RegisterOfAnObjectOlderThanTheJobIsAnAttach) {
  Line(Op::kRegister, kOlderThanJob);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(WorkerLine, RegisterOfAnOwnedObjectIsAnAttach) {
  Create(kStranger, "/a");
  Line(Op::kRegister);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(WorkerLine, RegisterYieldsToACreatorWhoseRecordComesLater) {
  Line(Op::kRegister);
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a", kMade)));
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(WorkerLine, RegisterCountsAfterTheMainProcessHasDied) {
  Die(kMain);
  Line(Op::kRegister);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, RegisterStaysWithTheJobWhenTheMainProcessExecsIntoAnother) {
  const JobId next_job = MakeJobId(kMain.pid, 2);
  Line(Op::kRegister);
  Join(kMain, next_job, 0, kFirstImage + 1);
  Die(kMain);
  core_->JobFileFreed(next_job);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, UnregisterKeepsTheJobsObject) {
  Line(Op::kRegister);
  Line(Op::kUnregister);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").kept);
}

TEST_F(WorkerLine, UnregisterDoesNotKeepTheMainProcessesOwnObject) {
  Create(kMain, "/a");
  Line(Op::kUnregister);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(WorkerLine, UnregisterDropsTheRecordOfAnObjectThatIsGone) {
  Create(kStranger, "/a");
  Unlink("/a");
  Line(Op::kUnregister);
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(WorkerLine, CountsUpAndDown) {
  Line(Op::kRegister, kBornInJob, kCounted);
  Line(Op::kRegister, kBornInJob, kCounted);
  Line(Op::kCountDown);
  EXPECT_EQ(Reclaim(), Lines{});
  Line(Op::kCountDown);
  EXPECT_EQ(Reclaim(), Lines{"/a count-reached-zero"});
}

}  // namespace
}  // namespace shmwarden
