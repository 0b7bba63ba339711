// What loky needs: counted objects, and objects registered before they exist.
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

class Counting : public CoreFixture {
 protected:
  void CountDown() { Send(kWorker, About<op::CountDown>("/a")); }
};

class Expecting : public CoreFixture {
 protected:
  static constexpr SystemTime kAsked = At(100s);

  void SetUp() override {
    auto message = About<op::Register>("/a", Lifetime::kDefault, kExpected);
    message.not_before = kAsked;
    Send(kMain, message);
  }
};

TEST_F(Counting, DownToZeroRemovesTheObjectWhileItsOwnerLives) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a", kCounted)));
  EXPECT_TRUE(Succeeded(Claim(kWorker, "/a", kCounted | kOrAttach)));
  CountDown();
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{});
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{"/a count-reached-zero"});
}

TEST_F(Counting, StopsAtZero) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  CountDown();
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{"/a count-reached-zero"});
}

TEST_F(Counting, UpAgainBeforeTheRemovalSavesTheObject) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  CountDown();
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a", kCounted)));
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Counting, LeavesAnUncountedObjectAlone) {
  Create(kMain, "/a");
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Counting, LeavesAKeptObjectAlone) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  Unregister(kMain, "/a");
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Counting, DoesNotOutlastTheLifetime) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Counting, SurvivesARestart) {
  Create(kMain, "/a", Lifetime::kDefault, kCounted);
  Commit();
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a", kCounted)));
  Commit();
  Restart();
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{});
  CountDown();
  EXPECT_EQ(Reclaim(), Lines{"/a count-reached-zero"});
}

TEST_F(Expecting, ReclaimsAnObjectThatAppearedLater) {
  host_.Make("/a", kAsked + 1s);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Expecting, DropsTheRecordIfNothingAppeared) {
  EXPECT_FALSE(core_->DropIfGone(RecordOf("/a").id));
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Expecting, SparesAnOlderObjectThatWasMovedThere) {
  host_.Make("/a", kAsked - 1ns);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Expecting, SparesTheSuccessorOfTheObjectThatAppeared) {
  const Identity first = host_.Make("/a", kAsked);
  core_->BindExpected();
  EXPECT_EQ(RecordOf("/a").identity, first);
  host_.Make("/a", kAsked + 1s);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Expecting, SparesWhatWasBornLongAfterTheTrackerLastLooked) {
  core_->SetBlindSince(kAsked + 1s);
  host_.Make("/a", kAsked + 60s);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Expecting, ReclaimsWhatWasBornAsTheTrackerLastLooked) {
  core_->SetBlindSince(kAsked + 60s);
  host_.Make("/a", kAsked + 60s);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Expecting, EndsWithTheOwnersUnregisterAndNobodyElses) {
  Unregister(kStranger, "/a");
  EXPECT_TRUE(IsListed("/a"));
  Unregister(kMain, "/a");
  EXPECT_FALSE(IsListed("/a"));
}

TEST_F(Expecting, GoesOnAfterARestart) {
  Commit();
  Restart();
  const Identity identity = host_.Make("/a", kAsked);
  core_->BindExpected();
  EXPECT_EQ(RecordOf("/a").identity, identity);
}

}  // namespace
}  // namespace shmwarden
