// What the core keeps because its evidence is not whole, and how it says so.

#include <gtest/gtest.h>

#include <utility>

#include "tests/unit/core_fixture.h"
#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

using Doubts = CoreFixture;
constexpr JobId kSecondJob = MakeJobId(kMain.pid, 2);

TEST_F(Doubts, OutlastARestartAndEndWithANewClaim) {
  Create(kMain, "/a");
  core_->RecordsLost(kMain);
  Die(kMain);
  Commit();
  Restart();
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(ViewOf(RecordOf("/a")).doubt, "record-lost");
  ASSERT_TRUE(Claim(kStranger, "/a").ok());
  EXPECT_EQ(table().in_doubt(), 0U);
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Doubts, DoNotLetAStrangerClaimWhatALiveOwnerHas) {
  Create(kMain, "/a");
  core_->RecordsLost(kMain);
  EXPECT_FALSE(Claim(kStranger, "/a").ok());
  EXPECT_TRUE(Claim(kOther, "/a", kOrAttach).ok());
  Die(kStranger);
  Die(kOther);
  EXPECT_EQ(Reclaim(), Lines{});
  ASSERT_TRUE(Claim(kMain, "/a").ok());
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{"/a owner-died"});
}

TEST_F(Doubts, NorWhatALiveJobHas) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  core_->RecordsLost(kWorker);
  Die(kWorker);
  EXPECT_FALSE(Claim(kStranger, "/a").ok());
  EndJob();
  EXPECT_TRUE(Claim(kStranger, "/a").ok());
}

TEST_F(Doubts, CoverAnExpectedObjectWithNoBirthTime) {
  auto claim = About<op::Register>("/a", Lifetime::kDefault, kExpected);
  claim.not_before = SystemTime(1s);
  Send(kMain, claim);
  host_.Make("/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(RecordOf("/a").doubt, Doubt::kBirthUnknown);
}

TEST_F(Doubts, CoverTheObjectsOfAJobWhoseWorkersWroteToALostFile) {
  StartJob();
  Create(kWorker, "/a", Lifetime::kJob);
  core_->ApplyFromWorker(kMainJob, op::Unregister{{Kind::kShm, "/other"}}, false, {});
  Die(kMain);
  Die(kWorker);
  core_->JobFileLost(kMainJob);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(RecordOf("/a").doubt, Doubt::kJobUnknown);
}

TEST_F(Doubts, AreNotNeededForAnOwnerThatHasBeenInTwoJobs) {
  for (const auto& [first, last] : {std::pair(kMainJob, kSecondJob), {kSecondJob, kMainJob}}) {
    host_.ended.clear();
    Join(kMain, kMainJob);
    Create(kMain, "/a", Lifetime::kJob);
    Join(kMain, kSecondJob);
    Die(kMain);
    Commit();
    Restart();
    core_->JobFileFreed(first);
    EXPECT_EQ(Reclaim(), Lines{});
    core_->JobFileFreed(last);
    EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
  }
}

class LossInSecondJob : public CoreFixture, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    CoreFixture::SetUp();
    Join(kMain, kMainJob);
    Create(kMain, "/a", Lifetime::kJob);
    Join(kMain, kSecondJob);
    Join(kWorker, kSecondJob);
    if (const bool owner_has_died = GetParam(); owner_has_died) Die(kMain);
    Commit();
    Restart();
  }
};

TEST_P(LossInSecondJob, OfAMembersRecordKeepsWhatItsOwnerBroughtAlong) {
  core_->RecordsLost(kWorker);
  EXPECT_EQ(RecordOf("/a").doubt, Doubt::kRecordLost);
}

TEST_P(LossInSecondJob, OfALineDoesSoToo) {
  core_->RecordsLostIn(kSecondJob);
  EXPECT_EQ(RecordOf("/a").doubt, Doubt::kRecordLost);
}

INSTANTIATE_TEST_SUITE_P(OwnerHasDied, LossInSecondJob, testing::Bool());

TEST_F(Doubts, AreNotNeededForOneThatHasComeBackToItsFirst) {
  Join(kMain, kMainJob);
  Create(kMain, "/a", Lifetime::kJob);
  Join(kMain, kSecondJob);
  Join(kMain, kMainJob);
  Die(kMain);
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{});
  core_->JobFileFreed(kSecondJob);
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Doubts, AreNotNeededWhenTheSecondJobMakesWhatTheOwnerAnnounced) {
  Join(kMain, kMainJob);
  host_.Make("/a");
  Send(kMain, About<op::Register>("/a", Lifetime::kJob));
  Join(kMain, kSecondJob);
  Join(kWorker, kSecondJob);
  auto seen = About<op::Register>("/a", Lifetime::kJob, kMade);
  seen.terms.seen = true;
  Send(kWorker, seen);
  Die(kMain);
  Die(kWorker);
  core_->JobFileFreed(kSecondJob);
  EXPECT_EQ(Reclaim(), Lines{});
  core_->JobFileFreed(kMainJob);
  EXPECT_EQ(Reclaim(), Lines{"/a job-ended"});
}

TEST_F(Doubts, CoverOneThatHasBeenInThree) {
  Join(kMain, kMainJob);
  Create(kMain, "/a", Lifetime::kJob);
  Join(kMain, kSecondJob);
  Join(kMain, MakeJobId(kMain.pid, 3));
  EXPECT_EQ(RecordOf("/a").doubt, Doubt::kJobUnknown);
}

}  // namespace

}  // namespace shmwarden
