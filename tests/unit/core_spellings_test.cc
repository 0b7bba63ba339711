// One object has one record, however it is named.
#include "tests/unit/core_fixture.h"
#include "tests/unit/stored_rows.h"

namespace shmwarden {
namespace {

const ObjectName kAsSegment{Kind::kShm, "/a"};
const ObjectName kAsFile{Kind::kFile, "/dev/shm/a"};
const ObjectName kThroughMount{Kind::kFile, "/mnt/shm/a"};

class TwoSpellings : public CoreFixture, public testing::WithParamInterface<ObjectName> {
 protected:
  TwoSpellings() { host_.aliases = {{kAsFile.name, "/a"}, {kThroughMount.name, "/a"}}; }

  const ObjectName& other_ = GetParam();
  const Identity identity_ = host_.Make("/a");
};

TEST_P(TwoSpellings, CannotHaveTwoOwners) {
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
  EXPECT_TRUE(
      FailedWith(core_->Apply(kStranger, op::Register{other_, identity_}, {}), kAlreadyOwned));
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_P(TwoSpellings, ShareAKeep) {
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
  Send(kMain, op::Unregister{other_});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_P(TwoSpellings, ShareAKeepThoughAPredecessorIsStillOnRecordUnderOne) {
  Send(kOther, op::Register{other_, identity_});
  Create(kMain, "/a");
  Send(kMain, op::Unregister{other_});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(table().resources().size(), 1U);
}

TEST_P(TwoSpellings, ShareTheirHolds) {
  Send(kStranger, op::Attach{other_, identity_});
  Send(kMain, op::Register{kAsSegment, identity_, {Lifetime::kLastUser}});
  EXPECT_EQ(RecordOf("/a").object(), kAsSegment);
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  Send(kStranger, op::Detach{other_});
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
}

TEST_P(TwoSpellings, ShareAnAdopt) {
  EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
  Send(kStranger, op::Adopt{other_, identity_});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(core_->Find(kAsSegment)->owner->key, kStranger);
}

TEST_P(TwoSpellings, DoNotLetOneThatWasExpectedTakeTheMakersObject) {
  Unlink("/a");
  Send(kStranger, op::Register{.object = other_, .expected = true});
  Create(kMain, "/a");
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(core_->Find(kAsSegment)->owner->key, kMain);
}

TEST_P(TwoSpellings, HeedALockOnceAnyOwnerHasNamedAFile) {
  const std::vector<std::function<void()>> ways{
      [&] {
        Send(kStranger, op::Adopt{other_, identity_});
      },
      [&] {
        Send(kMain, op::Register{other_, identity_});
      },
      [&] {
        EXPECT_TRUE(Succeeded(core_->Transfer(kMain, {other_, identity_}, kStranger)));
      }};
  for (const auto& name_a_file : ways) {
    Restart();
    EXPECT_TRUE(Succeeded(Claim(kMain, "/a")));
    name_a_file();
    EXPECT_EQ(core_->Find(kAsSegment)->object(), other_);
    Send(kOther, op::Adopt{kAsSegment, identity_});
    EXPECT_EQ(core_->Find(kAsSegment)->object(), other_);
  }
}

// kMain expects the object under one name. An attacher knows it by the other, and is heard first or
// second.
TEST_P(TwoSpellings, ShareAKeepOfWhatWasExpected) {
  for (const bool attacher_is_first : {true, false}) {
    for (const ObjectName& kept_as : {other_, kAsSegment}) {
      Restart();
      const op::Register expect{.object = other_, .expected = true};
      if (!attacher_is_first) Send(kMain, expect);
      Attach(kStranger, "/a");
      if (attacher_is_first) Send(kMain, expect);
      EXPECT_EQ(table().resources().size(), 1U);
      Send(kMain, op::Unregister{kept_as});
      Detach(kStranger, "/a");
      core_->BindExpected();
      core_->ProcessDied(kMain);
      EXPECT_EQ(Reclaim(), Lines{});
    }
  }
}

TEST_P(TwoSpellings, ShareAKeepBeforeWhatWasExpectedHasBeenSeen) {
  Send(kMain, op::Register{.object = other_, .expected = true});
  Unregister(kMain, "/a");
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
}

// The rows as release 0.1 could leave them: kMain's first, and kStranger's under the other name.
class StoredTwice : public TwoSpellings {
 protected:
  static constexpr JobId kStrangersJob = MakeJobId(kStranger.pid, 1);

  void Load(size_t rows_left = 1) {
    const ProcessRow main{.id = 1, .key = kMain, .job_id = kMainJob};
    const ProcessRow stranger{.id = 2, .key = kStranger, .job_id = kStrangersJob};
    const ProcessRow other{.id = 3, .key = kOther, .job_id = kStrangersJob};
    ASSERT_TRUE(Succeeded(store_->Commit({.processes = {&main, &stranger, &other},
                                          .resources = {&first_, &second_},
                                          .holds = holds_})));
    // Twice, so that the merge is also seen to have been saved.
    for (int restart = 0; restart < 2; ++restart) {
      Restart();
      Commit();
    }
    EXPECT_EQ(StoredRows(*store_).resources.size(), rows_left);
  }

  void EndEverything() {
    for (const ProcessKey& process : {kMain, kStranger, kOther}) Die(process);
    for (const JobId job : {kMainJob, kStrangersJob}) core_->JobFileFreed(job);
  }

  ResourceRow first_{.id = 4,
                     .name = "/a",
                     .identity = identity_,
                     .owner_id = 1,
                     .job_id = kMainJob,
                     .kind = Kind::kShm};
  ResourceRow second_{.id = 5,
                      .name = other_.name,
                      .identity = identity_,
                      .owner_id = 2,
                      .job_id = kStrangersJob,
                      .kind = other_.kind};
  std::vector<HoldRow> holds_;
};

TEST_P(StoredTwice, OutlastsTheFirstOwner) {
  Load();
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{other_.name + " last-user-gone"});
}

TEST_P(StoredTwice, OutlastsTheSecondOwner) {
  Load();
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  Die(kMain);
  EXPECT_EQ(Reclaim(), Lines{other_.name + " last-user-gone"});
}

TEST_P(StoredTwice, HeedsALockIfEitherDid) {
  Load();
  EXPECT_EQ(core_->Find(kAsSegment)->object(), other_);
}

TEST_P(StoredTwice, IsNotHiddenByAPredecessorWhileItIsExpected) {
  second_.identity = {};
  Unlink("/a");
  Load(other_ == kAsFile ? 1 : 2);
  host_.Make("/a");
  core_->BindExpected();
  Die(kStranger);
  EXPECT_EQ(Reclaim().size(), 1U);
}

TEST_P(StoredTwice, IsKeptIfEitherWas) {
  second_.kept = true;
  Load();
  EndEverything();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_P(StoredTwice, IsKeptIfItBelongedToAJobThatTheOtherOwnerIsNotIn) {
  second_.terms.lifetime = Lifetime::kJob;
  Load();
  EndEverything();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_P(StoredTwice, DoesNotGoByOneOwnersCount) {
  first_.terms.counted = true;
  Load();
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_P(StoredTwice, HasTheHoldsOfBoth) {
  first_.terms.lifetime = Lifetime::kLastUser;
  second_.owner_id = second_.job_id = 0;
  holds_ = {{3, 4, 1}, {3, 5, 1}};
  Load();
  Die(kMain);
  Detach(kOther, "/a");
  EXPECT_EQ(Reclaim(), Lines{});
  Detach(kOther, "/a");
  EXPECT_EQ(Reclaim(), Lines{"/a last-user-gone"});
  Commit();
  EXPECT_TRUE(StoredRows(*store_).holds.empty());
}

TEST_P(StoredTwice, HasTheOwnerOfTheOneThatHadOne) {
  first_.owner_id = first_.job_id = 0;
  holds_ = {{1, 4, 1}};
  Load();
  const Resource* merged = core_->Find(kAsSegment);
  ASSERT_NE(merged, nullptr);
  EXPECT_EQ(merged->object(), other_);
  EXPECT_EQ(merged->owner->key, kStranger);
  EXPECT_EQ(merged->attachers.size(), 1U);
}

std::string HowItDiffers(const testing::TestParamInfo<ObjectName>& info) {
  return info.param == kAsFile ? "InForm" : "ByAMount";
}
INSTANTIATE_TEST_SUITE_P(Differing, TwoSpellings, testing::Values(kAsFile, kThroughMount),
                         HowItDiffers);
INSTANTIATE_TEST_SUITE_P(Differing, StoredTwice, testing::Values(kAsFile, kThroughMount),
                         HowItDiffers);

}  // namespace
}  // namespace shmwarden
