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
  template <typename Op>
  void Line(bool born_in_job = kBornInJob, uint16_t flags = 0) {
    core_->ApplyFromWorker(kMainJob, About<Op>("/a", Lifetime::kDefault, flags), born_in_job, {});
  }
};

TEST_F(WorkerLine, RegisterOfANewUnownedObjectIsACreateForTheJob) {
  Line<op::Register>();
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, RegisterOfAnObjectOlderThanTheJobIsAnAttach) {
  Line<op::Register>(kOlderThanJob);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(WorkerLine, RegisterOfAnOwnedObjectIsAnAttach) {
  Create(kStranger, "/a");
  Line<op::Register>();
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(WorkerLine, RegisterYieldsToACreatorWhoseRecordComesLater) {
  Line<op::Register>();
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a", kMade)));
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(WorkerLine, RegisterCountsAfterTheMainProcessHasDied) {
  Die(kMain);
  Line<op::Register>();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, RegisterStaysWithTheJobWhenTheMainProcessExecsIntoAnother) {
  const JobId next_job = MakeJobId(kMain.pid, 2);
  Line<op::Register>();
  Join(kMain, next_job, 0, kFirstImage + 1);
  Die(kMain);
  core_->JobFileFreed(next_job);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(WorkerLine, UnregisterKeepsTheJobsObject) {
  Line<op::Register>();
  Line<op::Unregister>();
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").kept);
}

TEST_F(WorkerLine, UnregisterDoesNotKeepTheMainProcessesOwnObject) {
  Create(kMain, "/a");
  Line<op::Unregister>();
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(WorkerLine, UnregisterDropsTheRecordOfAnObjectThatIsGone) {
  Create(kStranger, "/a");
  Unlink("/a");
  Line<op::Unregister>();
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(WorkerLine, CountsUpAndDown) {
  Line<op::Register>(kBornInJob, kCounted);
  Line<op::Register>(kBornInJob, kCounted);
  Line<op::CountDown>();
  EXPECT_EQ(Reclaim(), Lines{});
  Line<op::CountDown>();
  EXPECT_EQ(Reclaim(), Lines{"/a count-reached-zero"});
}

}  // namespace
}  // namespace shmwarden
