// A process that replaces its image, or ends in the middle of a create.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using Exec = CoreFixture;

class Intent : public CoreFixture {
 protected:
  void Intend(const std::string& name, Lifetime lifetime = Lifetime::kDefault, uint16_t flags = 0) {
    Send(kMain, About<op::Intend>(name, lifetime, flags));
  }
};

TEST_F(Exec, EndsOnlyTheOwnershipThatEndsAtExec) {
  StartJob();
  Create(kMain, "/python", Lifetime::kDefault, kEndsAtExec);
  Create(kMain, "/native");
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{"/python owner-exec"});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/native owner-died"});
}

TEST_F(Exec, DoesNotEndWhatItsOwnerHasSinceClaimedForLonger) {
  StartJob();
  Create(kMain, "/a", Lifetime::kDefault, kEndsAtExec);
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Exec, IsSeenInAJoinWithAnotherImage) {
  StartJob();
  Create(kMain, "/a", Lifetime::kDefault, kEndsAtExec);
  Join(kMain, kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  Join(kMain, 0, 0, kFirstImage + 1);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-exec"});
}

TEST_F(Exec, ReportedLateSparesTheNewImagesObjects) {
  StartJob();
  Join(kMain, 0, 0, kFirstImage + 1);
  Create(kMain, "/a", Lifetime::kDefault, kEndsAtExec);
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Exec, DropsTheOldImagesHolds) {
  StartJob();
  Create(kStranger, "/a", Lifetime::kLastUser);
  Attach(kMain, "/a");
  Die(kStranger);
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(Exec, LeavesAJobObjectWithTheOldJob) {
  StartJob();
  Create(kMain, "/a", Lifetime::kJob, kEndsAtExec);
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kWorker);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Exec, DoesNotLeaveAJobThatIsAWholeTree) {
  StartJob(kWholeTree);
  Create(kMain, "/a", Lifetime::kJob, kEndsAtExec);
  core_->ImageEnded(kMain, kFirstImage);
  Die(kWorker);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Intent, ReclaimsAnObjectWhoseCreatorDiedBeforeRegistering) {
  Intend("/a");
  host_.Make("/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Intent, LeavesNoRecordIfTheObjectNeverCameToBe) {
  Intend("/a");
  Die(kMain);
  EXPECT_TRUE(table().resources().empty());
}

TEST_F(Intent, OnceCancelledTracksNothing) {
  Intend("/a");
  host_.Make("/a");
  Send(kMain, op::CancelIntent{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Intent, IsSpentByItsRegister) {
  Intend("/a");
  Create(kMain, "/a");
  host_.Make("/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Intent, NeverTakesAnObjectThatAnotherOwns) {
  Intend("/a");
  Create(kStranger, "/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(Intent, DoesNotLeaveAHalfMadeObjectToTheJob) {
  StartJob();
  Intend("/a", Lifetime::kJob);
  host_.Make("/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Intent, WithAnIdentityKeepsItsLifetime) {
  StartJob();
  host_.Make("/a");
  Intend("/a", Lifetime::kJob);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Intent, IsSettledAtExec) {
  StartJob();
  Intend("/a", Lifetime::kDefault, kEndsAtExec);
  host_.Make("/a");
  core_->ImageEnded(kMain, kFirstImage);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-exec"});
}

TEST_F(Intent, SurvivesARestart) {
  Intend("/a");
  Commit();
  host_.Make("/a");
  Restart();
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

}  // namespace
}  // namespace shmwarden
