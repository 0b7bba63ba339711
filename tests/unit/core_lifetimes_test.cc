// When each lifetime ends, and when it does not.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using CreatorLifetime = CoreFixture;
using JobLifetime = CoreFixture;
using LastUserLifetime = CoreFixture;

TEST_F(CreatorLifetime, IsTheDefaultAndEndsWhenTheOwnerDies) {
  Create(kMain, "/a");
  EXPECT_TRUE(host_.watched.contains(kMain));
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(CreatorLifetime, OutlastsAnAttacher) {
  Create(kMain, "/a");
  Attach(kStranger, "/a");
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").attachers.empty());
}

TEST_F(CreatorLifetime, WaitsForNeitherAttachersNorTheJob) {
  StartJob();
  Create(kWorker, "/a");
  Create(kMain, "/b");
  Attach(kMain, "/a");
  Die(kWorker);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(CreatorLifetime, OutlastsAnotherProcessWithTheOwnersPid) {
  const ProcessKey earlier{kMain.pid, 0};
  Create(earlier, "/old");
  Create(kMain, "/new");
  Die(earlier);
  EXPECT_EQ(Reclaim(), Lines{"/old owner-died"});
}

TEST_F(CreatorLifetime, EndsOnceThoughTheDeathIsReportedTwice) {
  Create(kMain, "/a");
  Die(kMain);
  Die(kMain);
  EXPECT_EQ(core_->CountDue(), 1U);
}

TEST_F(CreatorLifetime, GoesOnBeingDueWhenARemovalIsPutOff) {
  Create(kMain, "/a");
  Die(kMain);
  const std::optional<Due> due = core_->NextDue();
  ASSERT_TRUE(due);
  EXPECT_EQ(due->cause_pid, kMain.pid);
  core_->Requeue(*due);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(JobLifetime, EndsWithTheLastProcessOfTheJob) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Die(kWorker);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
  EXPECT_TRUE(table().jobs().empty());
}

TEST_F(JobLifetime, GoesOnWhileAnUnknownWorkerHoldsTheJobFile) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Die(kWorker);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(table().unattended().contains(kMainJob));
}

TEST_F(JobLifetime, GoesOnWhileAnOrphanLivesThoughTheJobFileIsFree) {
  StartJob();
  Create(kMain, "/a", Lifetime::kJob);
  EXPECT_FALSE(table().FindJob(kMainJob)->orphaned());
  Die(kMain);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(table().FindJob(kMainJob)->orphaned());
  EXPECT_TRUE(host_.killed.empty());
}

TEST_F(JobLifetime, DoesNotWaitForAnAttacherOutsideTheJob) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Attach(kStranger, "/a");
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(JobLifetime, ResumesWhenALateMemberJoinsBeforeTheRemoval) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  EndJob();
  Join(kOther, kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kOther);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(JobLifetime, FollowsAnOwnerThatNamesItsJobLater) {
  Create(kMain, "/a", Lifetime::kJob);
  const JobId provisional = RecordOf("/a").job_id;
  StartJob();
  Die(kMain);
  core_->JobFileFreed(provisional);
  EXPECT_EQ(Reclaim(), Lines{});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(JobLifetime, HasOrphansKilledAtTheMainProcessesDeathIfAsked) {
  StartJob(kKillOrphans);
  Join(kOther, kMainJob);
  Die(kOther);
  EXPECT_TRUE(host_.killed.empty());
  Die(kMain);
  EXPECT_EQ(host_.killed, std::vector{kMainJob});
}

TEST_F(LastUserLifetime, EndsWhenTheOwnerAndEveryAttacherHaveGone) {
  Create(kMain, "/a", Lifetime::kLastUser);
  Attach(kStranger, "/a");
  Attach(kOther, "/a");
  Die(kMain);
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kOther);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(LastUserLifetime, EndsWhenTheLastAttacherUnregisters) {
  Create(kMain, "/a", Lifetime::kLastUser);
  Attach(kStranger, "/a");
  Attach(kStranger, "/a");
  Die(kMain);
  Unregister(kStranger, "/a");
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(LastUserLifetime, GoesOnUntilEachAttachIsGivenBack) {
  Create(kMain, "/a", Lifetime::kLastUser);
  Attach(kStranger, "/a");
  Attach(kStranger, "/a");
  Die(kMain);
  Detach(kStranger, "/a");
  EXPECT_EQ(Reclaim(), Lines{});
  Detach(kStranger, "/a");
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(LastUserLifetime, GoesOnWhileOnlyTheOwnerLives) {
  Create(kMain, "/a", Lifetime::kLastUser);
  Attach(kStranger, "/a");
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(LastUserLifetime, ResumesWhenSomeoneAttachesBeforeTheRemoval) {
  Create(kMain, "/a", Lifetime::kLastUser);
  Die(kMain);
  Attach(kStranger, "/a");
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

}  // namespace
}  // namespace shmwarden
