// Adopt, transfer, and giving objects to the job.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using Adopting = CoreFixture;
using Sharing = CoreFixture;

class Transferring : public CoreFixture {
 protected:
  Status Transfer(const ProcessKey& from, const ProcessKey& to, const std::string& name,
                  Lifetime lifetime = Lifetime::kDefault) {
    return core_->Transfer(from, About<op::Transfer>(name, lifetime), to);
  }
};

TEST_F(Adopting, TakesTheObjectFromALiveOwner) {
  Create(kMain, "/a");
  Send(kStranger, About<op::Adopt>("/a"));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Adopting, SavesAnObjectThatWaitsForRemoval) {
  Create(kMain, "/a");
  Die(kMain);
  Send(kStranger, About<op::Adopt>("/a"));
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Adopting, GivesAnOwnerToKeptAndUnregisteredObjects) {
  Create(kMain, "/kept");
  Unregister(kMain, "/kept");
  host_.Make("/unknown");
  Send(kStranger, About<op::Adopt>("/kept"));
  Send(kStranger, About<op::Adopt>("/unknown"));
  Die(kStranger);
  EXPECT_EQ(Reclaim(), (Lines{"/kept owner-died", "/unknown owner-died"}));
}

TEST_F(Adopting, MovesAJobObjectToTheAdoptersJob) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Send(kStranger, About<op::Adopt>("/a"));
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(RecordOf("/a").job, table().FindLive(kStranger)->job);
}

TEST_F(Adopting, MakesTheNewOwnersEndTheCauseOfTheRemoval) {
  Create(kMain, "/a");
  Die(kMain);
  Send(kStranger, About<op::Adopt>("/a", Lifetime::kLastUser));
  Die(kStranger);
  const std::optional<Due> due = core_->NextDue();
  ASSERT_TRUE(due);
  EXPECT_EQ(NameOf(due->cause), "last-user-gone");
  EXPECT_EQ(due->cause_pid, kStranger.pid);
}

TEST_F(Transferring, GivesTheObjectToAProcessThatNeverSpoke) {
  Create(kMain, "/a");
  EXPECT_TRUE(Succeeded(Transfer(kMain, kStranger, "/a")));
  EXPECT_TRUE(host_.watched.contains(kStranger));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Transferring, IsOneChangeToTheStore) {
  Create(kMain, "/a");
  Commit();
  EXPECT_TRUE(Succeeded(Transfer(kMain, kStranger, "/a")));
  const Batch batch = core_->CollectChanges(kAllErasures);
  EXPECT_TRUE(batch.erasures.empty());
  ASSERT_EQ(batch.resources.size(), 1U);
  EXPECT_EQ(batch.resources[0]->owner_id, table().FindLive(kStranger)->id);
}

TEST_F(Transferring, LeavesTheOldOwnerAsAUser) {
  Create(kMain, "/a");
  EXPECT_TRUE(Succeeded(Transfer(kMain, kStranger, "/a", Lifetime::kLastUser)));
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(Transferring, IsRefusedToAnAttacher) {
  Create(kMain, "/a");
  Attach(kStranger, "/a");
  EXPECT_TRUE(FailedWith(Transfer(kStranger, kOther, "/a"), kForbidden, "only the owner"));
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
}

TEST_F(Transferring, IsRefusedForAnUnknownNameOrASuccessor) {
  EXPECT_TRUE(FailedWith(Transfer(kMain, kOther, "/a"), kForbidden));
  Create(kMain, "/a");
  host_.Make("/a");
  EXPECT_TRUE(FailedWith(Transfer(kMain, kOther, "/a"), kForbidden));
}

TEST_F(Transferring, AJobObjectIsOpenToAnyMemberOfTheJob) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  EXPECT_TRUE(Succeeded(Transfer(kMain, kStranger, "/a")));
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(Sharing, OneNameGivesOnlyThatObjectToTheJob) {
  StartJob();
  Create(kWorker, "/pickled", Lifetime::kDefault, kFollowsFork);
  Create(kWorker, "/private", Lifetime::kDefault, kFollowsFork);
  Send(kWorker, About<op::Share>("/pickled"));
  Die(kWorker);
  EXPECT_EQ(Reclaim(), Lines{"/private owner-died"});
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/pickled job-ended"});
}

TEST_F(Sharing, AtAForkGivesTheJobWhatFollowsForksAndExistsByThen) {
  StartJob();
  Create(kMain, "/before", Lifetime::kDefault, kFollowsFork);
  Create(kMain, "/pinned", Lifetime::kCreator);
  Send(kMain, op::ShareAll{});
  Create(kMain, "/after", Lifetime::kDefault, kFollowsFork);
  Die(kMain);
  EXPECT_EQ(Reclaim(), (Lines{"/after owner-died", "/pinned owner-died"}));
}

TEST_F(Sharing, OneNameIsOpenToItsJobAndToNobodyElse) {
  StartJob();
  Create(kMain, "/a", Lifetime::kDefault, kFollowsFork);
  Send(kStranger, About<op::Share>("/a"));
  Send(kWorker, op::ShareAll{});
  EXPECT_EQ(RecordOf("/a").terms.lifetime, Lifetime::kCreator);
  Send(kWorker, About<op::Share>("/a"));
  EXPECT_EQ(RecordOf("/a").terms.lifetime, Lifetime::kJob);
}

TEST_F(Sharing, AtAnExitChangesNothingWithoutAJobFile) {
  Create(kMain, "/a", Lifetime::kDefault, kFollowsFork);
  Send(kMain, op::ShareAll{.leaving = true});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Sharing, AtAnExecGivesWayToTheNewProgramAloneEvenAfterARestart) {
  StartJob();
  Create(kMain, "/forked", Lifetime::kDefault, kFollowsFork | kEndsAtExec);
  Send(kMain, op::ShareAll{});
  Create(kMain, "/left", Lifetime::kDefault, kFollowsFork | kEndsAtExec);
  core_->ImageEnded(kMain, kFirstImage);
  Commit();
  Restart();
  core_->GiveWay(RecordOf("/left").id, kStranger);
  core_->GiveWay(RecordOf("/forked").id, kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  core_->GiveWay(RecordOf("/left").id, kMain);
  EXPECT_EQ(Reclaim(), Lines{"/left owner-exec"});
}

TEST_F(Sharing, AtAnExecDoesNotGiveWayToAProgramThatHasAttached) {
  StartJob();
  Create(kMain, "/a", Lifetime::kDefault, kFollowsFork | kEndsAtExec);
  core_->ImageEnded(kMain, kFirstImage);
  Attach(kMain, "/a");
  core_->GiveWay(RecordOf("/a").id, kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Sharing, InAWholeTreeIsTakenBackIfNoWorkerIsThere) {
  StartJob(kWholeTree);
  Create(kMain, "/forked", Lifetime::kDefault, kFollowsFork);
  Send(kMain, op::ShareAll{});
  Create(kMain, "/left", Lifetime::kDefault, kFollowsFork);
  Send(kMain, op::ShareAll{.leaving = true});
  host_.has_workers = false;
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/left owner-died"});
}

TEST_F(Sharing, InAWholeTreeGivesWayOnceNoWorkerOrAttacherIsThere) {
  StartJob(kWholeTree);
  Create(kMain, "/a", Lifetime::kDefault, kFollowsFork);
  Send(kMain, op::ShareAll{.leaving = true});
  Die(kMain);
  const auto want_its_name = [&] {
    core_->GiveWay(RecordOf("/a").id, kStranger);
    return Reclaim();
  };
  EXPECT_EQ(want_its_name(), Lines{});
  host_.has_workers = false;
  Attach(kOther, "/a");
  EXPECT_EQ(want_its_name(), Lines{});
  Detach(kOther, "/a");
  EXPECT_EQ(want_its_name(), Lines{"/a owner-died"});
}

TEST_F(Sharing, LetsAWorkerKeepWhatItHasNotAttachedTo) {
  StartJob();
  for (const char* name : {"/attached", "/kept", "/of-a-stranger"})
    Create(kMain, name, Lifetime::kDefault, kFollowsFork);
  Attach(kWorker, "/attached");
  Unregister(kWorker, "/attached");
  Unregister(kWorker, "/kept");
  Unregister(kStranger, "/of-a-stranger");
  Die(kMain);
  EXPECT_EQ(Reclaim(), (Lines{"/attached owner-died", "/of-a-stranger owner-died"}));
}

TEST_F(Sharing, IsNotUndoneByTheShimsNextRegister) {
  StartJob();
  Create(kMain, "/a", Lifetime::kCreator, kFollowsFork);
  Send(kMain, op::ShareAll{});
  Send(kMain, About<op::Register>("/a", Lifetime::kCreator, kFollowsFork));
  EXPECT_EQ(RecordOf("/a").terms.lifetime, Lifetime::kJob);
}

}  // namespace
}  // namespace shmwarden
