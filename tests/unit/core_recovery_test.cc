// What the core gives the store, and what the next tracker makes of it.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using Batching = CoreFixture;
using Recovery = CoreFixture;

TEST_F(Batching, ACreateAndUnlinkThatCancelCostTheStoreNothing) {
  StartJob();
  Commit();
  Create(kMain, "/a");
  Attach(kWorker, "/a");
  Unlink("/a");
  Unregister(kMain, "/a");
  EXPECT_TRUE(core_->CollectChanges(kAllErasures).empty());
}

TEST_F(Batching, AWholeJobWithinOneBatchCostsTheStoreNothing) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
  EXPECT_TRUE(core_->CollectChanges(kAllErasures).empty());
}

TEST_F(Batching, RowsOfObjectsThatAreGoneAreErasedAFewAtATime) {
  for (const char* name : {"/a", "/b", "/c"}) Create(kMain, name);
  Commit();
  host_.objects.clear();
  for (const char* name : {"/a", "/b", "/c"}) Unregister(kMain, name);
  EXPECT_TRUE(core_->CollectChanges(0).empty());
  EXPECT_EQ(core_->CollectChanges(2).erasures.size(), 2U);
  Commit(2);
  EXPECT_TRUE(table().unsaved().HasLeisurely());
  Commit(2);
  EXPECT_FALSE(table().unsaved().HasLeisurely());
}

TEST_F(Batching, TheRowOfAForgottenObjectIsErasedAtOnce) {
  Create(kMain, "/a");
  Commit();
  Send(kMain, About<op::Forget>("/a"));
  Commit(0);
  Restart();
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Recovery, WatchesEveryLiveProcessAgainAndWritesNothing) {
  StartJob();
  Create(kMain, "/a");
  Attach(kStranger, "/a");
  Commit();
  Restart();
  EXPECT_EQ(host_.watched, (std::set{kMain, kWorker, kStranger}));
  EXPECT_TRUE(core_->CollectChanges(kAllErasures).empty());
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Recovery, FinishesARemovalThatWasDue) {
  Create(kMain, "/a");
  Die(kMain);
  Commit();
  Restart();
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Recovery, RemembersWhatWasKeptHeldAndGivenToTheJob) {
  StartJob();
  Create(kMain, "/kept");
  Create(kMain, "/held", Lifetime::kLastUser);
  Create(kMain, "/shared", Lifetime::kDefault, kFollowsFork);
  Commit();
  Unregister(kMain, "/kept");
  Attach(kStranger, "/held");
  Send(kMain, op::ShareAll{});
  Die(kMain);
  Commit();
  Restart();
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EndJob();
  EXPECT_EQ(Reclaim(), (Lines{"/held last-user-gone", "/shared job-ended"}));
}

TEST_F(Recovery, RemembersThatAJobHasEndedSinceItsFileHasGone) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  EndJob();
  Commit();
  Restart();
  EXPECT_FALSE(table().unattended().contains(kMainJob));
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Recovery, PrefersTheNewerOfTwoRowsWithOneName) {
  Create(kMain, "/a");
  Create(kMain, "/b");
  Commit();
  Create(kStranger, "/a");
  Die(kMain);
  Commit(0);
  Restart();
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
  EXPECT_EQ(Reclaim(), Lines{"/b owner-died"});
}

TEST_F(Recovery, DropsARowWhoseOwnersRowWasErased) {
  Create(kMain, "/a");
  Commit();
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
  Commit(0);
  Restart();
  EXPECT_FALSE(IsListed("/a"));
  EXPECT_EQ(core_->CollectChanges(0).erasures.size(), 1U);
}

TEST_F(Recovery, GivesNewRowsIdsOfTheirOwn) {
  Create(kMain, "/a");
  Commit();
  Restart();
  Create(kStranger, "/b");
  Commit();
  Restart();
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EXPECT_EQ(OwnerOf("/b"), kStranger.pid);
}

TEST_F(Recovery, RebuildsALostStoreFromMemory) {
  StartJob(kKillOrphans);
  Create(kMain, "/a", Lifetime::kLastUser);
  Attach(kStranger, "/a");
  Commit();
  store_ = Must(Store::Open(Store::kInMemory));
  core_->MarkNothingSaved();
  Commit();
  Restart();
  Die(kMain);
  EXPECT_EQ(host_.killed, std::vector{kMainJob});
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(Recovery, ListsWhatAnAbandonedScopeHadKept) {
  Create(kMain, "/a");
  Unregister(kMain, "/a");
  const std::unique_ptr<Core> abandoned =
      std::exchange(core_, std::make_unique<Core>(host_, host_));
  core_->Inherit(*abandoned->table().Find(Kind::kShm, "/a"));
  Commit();
  Restart();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").kept);
  EXPECT_TRUE(table().live().empty());
}

}  // namespace
}  // namespace shmwarden
