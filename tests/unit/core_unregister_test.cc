// What an unregister does, by who says it and whether the object is still there.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using Unregistering = CoreFixture;
using Forgetting = CoreFixture;
using LostRecords = CoreFixture;

TEST_F(Unregistering, DropsTheRecordOfAnObjectThatIsGoneWhoeverSaysIt) {
  for (const ProcessKey& sender : {kMain, kWorker, kStranger}) {
    Create(kMain, "/a");
    Attach(kWorker, "/a");
    Unlink("/a");
    Unregister(sender, "/a");
    EXPECT_FALSE(IsListed("/a")) << sender.pid;
  }
}

TEST_F(Unregistering, TakesOnlyItsMakersWordThatAnObjectIsRemoved) {
  const ObjectName object{Kind::kShm, "/a"};
  const Identity predecessor = host_.Make("/a");
  Create(kMain, "/a");
  host_.cannot_tell = true;
  Send(kStranger, op::Detach{object, {}, true});
  Send(kMain, op::Detach{object, predecessor, true});
  EXPECT_TRUE(IsListed("/a"));
  Send(kMain, op::Detach{object, {}, true});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Unregistering, DropsTheRecordOfAnObjectThatWasReplaced) {
  Create(kMain, "/a");
  host_.Make("/a");
  Unregister(kStranger, "/a");
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Unregistering, NeverTakesCannotTellForGone) {
  Create(kMain, "/a");
  host_.cannot_tell = true;
  Unregister(kStranger, "/a");
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
}

TEST_F(Unregistering, ByTheOwnerKeepsTheObjectListedPastItsDeath) {
  Create(kMain, "/a");
  Unregister(kMain, "/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").kept);
  EXPECT_EQ(table().watched(), 0U);
}

TEST_F(Unregistering, LeavesAKeptRecordOnlyUntilItsObjectIsGone) {
  Create(kMain, "/a");
  Unregister(kMain, "/a");
  EXPECT_FALSE(core_->DropIfGone(RecordOf("/a").id));
  Unlink("/a");
  EXPECT_TRUE(core_->DropIfGone(RecordOf("/a").id));
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Unregistering, ByAnyMemberOfTheJobKeepsAJobObject) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Unregister(kMain, "/a");
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_TRUE(RecordOf("/a").kept);
}

TEST_F(Unregistering, ByAMemberOfTheJobDoesNotKeepACreatorObject) {
  StartJob();
  Create(kMain, "/a");
  Unregister(kWorker, "/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Unregistering, ByAnyoneElseDropsOnlyTheCallersHold) {
  StartJob();
  Create(kMain, "/a", Lifetime::kJob);
  Attach(kStranger, "/a");
  Attach(kOther, "/a");
  Unregister(kStranger, "/a");
  ASSERT_EQ(RecordOf("/a").attachers.size(), 1U);
  EXPECT_EQ(RecordOf("/a").attachers[0]->key, kOther);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Unregistering, AnUnknownNameDoesNothingSilently) {
  host_.Make("/a");
  Unregister(kMain, "/a");
  Unregister(kMain, "/never-made");
  EXPECT_TRUE(table().resources().empty());
  EXPECT_EQ(host_.events, Lines{});
}

TEST_F(Unregistering, TwiceDoesNothingSilently) {
  Create(kMain, "/a");
  Unregister(kMain, "/a");
  Commit();
  Unregister(kMain, "/a");
  EXPECT_EQ(host_.events, (Lines{"registered /a", "kept /a"}));
  EXPECT_TRUE(core_->CollectChanges(kAllErasures).empty());
}

TEST_F(Unregistering, APredecessorDoesNotKeepItsSuccessor) {
  Create(kMain, "/a");
  const auto late = About<op::Unregister>("/a");
  Create(kMain, "/a");
  Send(kMain, late);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Unregistering, OneAttachDoesNotKeepTheOwnersObject) {
  Create(kMain, "/a");
  Attach(kMain, "/a");
  Detach(kMain, "/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Forgetting, LeavesTheObjectUntracked) {
  Create(kMain, "/a");
  Send(kMain, About<op::Forget>("/a"));
  EXPECT_FALSE(IsListed("/a"));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Forgetting, LeavesTheAttachersListed) {
  Create(kMain, "/a");
  Attach(kStranger, "/a");
  Send(kMain, About<op::Forget>("/a"));
  EXPECT_EQ(OwnerOf("/a"), 0);
  EXPECT_EQ(RecordOf("/a").attachers.size(), 1U);
}

TEST_F(Forgetting, IsForTheOwnerAlone) {
  Create(kMain, "/a");
  Send(kStranger, About<op::Forget>("/a"));
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
}

TEST_F(LostRecords, KeepAllThatTheProcessCouldHaveUnregistered) {
  StartJob();
  Create(kWorker, "/own");
  Create(kMain, "/shared", Lifetime::kJob);
  Create(kMain, "/private");
  core_->RecordsLost(kWorker);
  EndJob();
  EXPECT_EQ(Reclaim(), Lines{"/private owner-died"});
}

}  // namespace
}  // namespace shmwarden
