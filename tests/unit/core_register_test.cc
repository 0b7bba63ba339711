// Who owns an object after claims, attaches and reuse of its name.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

using Claiming = CoreFixture;
using Attaching = CoreFixture;
using NameReuse = CoreFixture;

TEST_F(Claiming, IsRefusedWhileAnotherOwnerLives) {
  Create(kMain, "/a");
  EXPECT_TRUE(FailedWith(Claim(kStranger, "/a"), kAlreadyOwned, "process 100"));
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EXPECT_TRUE(RecordOf("/a").attachers.empty());
}

TEST_F(Claiming, CountsAsAnAttachInTheShim) {
  Create(kMain, "/a");
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a", kOrAttach)));
  EXPECT_EQ(RecordOf("/a").attachers.size(), 1U);
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Claiming, IsRefusedWhileADeadOwnersJobLives) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  Die(kWorker);
  EXPECT_TRUE(FailedWith(Claim(kStranger, "/a"), kAlreadyOwned, "job"));
}

TEST_F(Claiming, SavesAnObjectThatWaitsForRemoval) {
  Create(kMain, "/a");
  Die(kMain);
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a")));
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Claiming, SucceedsWhenTheOwnersDeathIsKnownButNotYetApplied) {
  Create(kMain, "/a");
  host_.ended.insert(kMain);
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a")));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Claiming, PutsAKeptObjectBackUnderWatch) {
  Create(kMain, "/a");
  Unregister(kMain, "/a");
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a")));
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Claiming, YieldsToTheProcessThatMadeTheObject) {
  host_.Make("/a");
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/a")));
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a", kMade)));
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EXPECT_EQ(RecordOf("/a").attachers.size(), 1U);
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Claiming, AgainChangesTheLifetimeOnlyIfOneIsGiven) {
  Create(kMain, "/a");
  Send(kMain, About<op::Register>("/a", Lifetime::kLastUser));
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
  EXPECT_EQ(RecordOf("/a").terms.lifetime, Lifetime::kLastUser);
  EXPECT_EQ(table().resources().size(), 1U);
}

TEST_F(Claiming, NeedsAnIdentity) {
  EXPECT_TRUE(FailedWith(Claim(kMain, "/missing"), kBadRequest, "no identity"));
  EXPECT_FALSE(IsListed("/missing"));
}

TEST_F(Attaching, ToAnUnregisteredObjectListsItAndNeverRemovesIt) {
  host_.Make("/a");
  Attach(kMain, "/a");
  EXPECT_EQ(OwnerOf("/a"), 0);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Attaching, BeforeTheCreatorRegistersStillCounts) {
  host_.Make("/a");
  Attach(kStranger, "/a");
  Send(kMain, About<op::Register>("/a", Lifetime::kLastUser, kMade));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_F(Attaching, UnderAnotherIdentitySchemeFindsTheSameRecord) {
  Create(kMain, "/a");
  auto message = About<op::Attach>("/a");
  message.identity.scheme = Identity::Scheme::kInode;
  Send(kStranger, message);
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EXPECT_EQ(RecordOf("/a").attachers.size(), 1U);
}

TEST_F(NameReuse, GivesTheSuccessorARecordOfItsOwn) {
  Create(kMain, "/a");
  Attach(kOther, "/a");
  Create(kStranger, "/a");
  EXPECT_TRUE(RecordOf("/a").attachers.empty());
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(NameReuse, SparesASuccessorWhosePredecessorWasAlreadyDue) {
  Create(kMain, "/a");
  Die(kMain);
  Create(kStranger, "/a");
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(NameReuse, NeverLendsTheRecordToAnUnregisteredSuccessor) {
  Create(kMain, "/a");
  host_.Make("/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(NameReuse, RefusesThePredecessorsRecordWhenItArrivesLate) {
  host_.Make("/a");
  const auto late = About<op::Register>("/a", Lifetime::kDefault, kMade);
  Create(kStranger, "/a");
  EXPECT_TRUE(FailedWith(core_->Apply(kMain, late, {}), kNotFound, "replaced"));
  EXPECT_EQ(OwnerOf("/a"), kStranger.pid);
}

TEST_F(NameReuse, AcrossKindsIsNoReuse) {
  Create(kMain, "/a");
  auto semaphore = About<op::Register>("/a");
  semaphore.object.kind = Kind::kSem;
  Send(kStranger, semaphore);
  EXPECT_EQ(OwnerOf("/a"), kMain.pid);
  EXPECT_EQ(table().resources().size(), 2U);
}

TEST_F(NameReuse, CanSettleOneNameThatIsDueAheadOfTheQueue) {
  Create(kMain, "/first");
  Create(kMain, "/wanted");
  EXPECT_FALSE(core_->DueNow(RecordOf("/wanted").id));
  Die(kMain);
  const std::optional<Due> due = core_->DueNow(RecordOf("/wanted").id);
  ASSERT_TRUE(due);
  EXPECT_EQ(due->resource, RecordOf("/wanted").id);
  core_->Gone(RecordOf("/wanted").id);
  Create(kStranger, "/wanted");
  EXPECT_EQ(Reclaim(), Lines{"/first owner-died"});
}

}  // namespace
}  // namespace shmwarden
