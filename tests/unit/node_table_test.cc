// What the node makes of events, in the orders that real programs seldom give.
#include <gtest/gtest.h>

#include "tracker/node/object_table.h"

namespace shmwarden {
namespace {

class NodeTable : public testing::Test {
 protected:
  static Identity Id(uint64_t number) {
    return {.high = number, .scheme = Identity::Scheme::kHandle};
  }
  static std::shared_ptr<const Actor> InJob(uint64_t inode, uint32_t uid = 1000) {
    return std::make_shared<const Actor>(
        Actor{{.uid = uid}, std::make_shared<JobCgroup>(CgroupPath{}, inode, Fd()), Spared::kNo});
  }

  void Make(const std::string& name, uint64_t object, std::shared_ptr<const Actor> by,
            uint64_t in = kTop, bool is_directory = false) {
    table_.Apply({.is_made = true,
                  .is_directory = is_directory,
                  .object = Id(object),
                  .at = {Id(in), name},
                  .by = std::move(by)});
  }
  void Rename(uint64_t object, ShmEvent::Place from, ShmEvent::Place to,
              std::shared_ptr<const Actor> by) {
    table_.Apply({.is_renamed = true,
                  .object = Id(object),
                  .at = std::move(from),
                  .to = std::move(to),
                  .by = std::move(by)});
  }
  static ShmEvent::Place Top(std::string name) { return {Id(kTop), std::move(name)}; }
  bool MayGo(const std::string& name) const { return table_.Find(name)->belongs_to_a_job(); }

  static constexpr uint64_t kTop = 1;
  const std::shared_ptr<const Actor> job_ = InJob(10);
  const std::shared_ptr<const Actor> other_job_ = InJob(11);
  const std::shared_ptr<const Actor> service_ = std::make_shared<const Actor>();
  bool is_there_ = false;
  ObjectTable table_{Id(kTop),
                     [this](const std::string&, const Identity&) { return is_there_; },
                     {.makers_for_a_user = 3, .names = 6}};
};

TEST_F(NodeTable, ALinkDoesNotGiveAJobTheOlderName) {
  Make("data", 2, service_);
  Make("alias", 2, job_);
  EXPECT_FALSE(MayGo("data"));
}

TEST_F(NodeTable, ALinkStaysThoughTheOlderNamesRemovalComesFirst) {
  Make("data", 2, service_);
  table_.Apply(
      {.is_removed = true, .is_opened = true, .object = Id(2), .at = Top("data"), .by = job_});
  Make("alias", 2, job_);
  EXPECT_EQ(table_.Find("alias")->spared(), Spared::kHoldsOlderData);
}

TEST_F(NodeTable, ALateRemovalLeavesTheSuccessorsRecord) {
  Make("a", 3, job_);
  table_.Apply({.is_removed = true, .object = Id(2), .at = Top("a")});
  EXPECT_TRUE(MayGo("a"));
}

TEST_F(NodeTable, ANameThatCameAndWentInOneEventIsLookedUp) {
  const ShmEvent both{
      .is_made = true, .is_removed = true, .object = Id(2), .at = Top("a"), .by = job_};
  table_.Apply(both);
  EXPECT_EQ(table_.Find("a"), nullptr);
  is_there_ = true;
  table_.Apply(both);
  EXPECT_FALSE(MayGo("a"));
}

TEST_F(NodeTable, WhatIsPackedStaysThoughItsSourcesRemovalComesFirst) {
  Make("notes", 2, service_);
  table_.Apply(
      {.is_removed = true, .is_opened = true, .object = Id(2), .at = Top("notes"), .by = job_});
  Make("notes.gz", 3, job_);
  Make("notes.txt", 4, other_job_);
  EXPECT_EQ(table_.Find("notes.gz")->spared(), Spared::kHoldsOlderData);
  EXPECT_TRUE(MayGo("notes.txt"));
}

TEST_F(NodeTable, AnExchangeGivesAJobNeitherName) {
  Make("mine", 2, job_);
  Make("theirs", 3, service_);
  Rename(2, Top("mine"), Top("theirs"), job_);
  Rename(3, Top("theirs"), Top("mine"), job_);
  EXPECT_FALSE(MayGo("mine"));
  EXPECT_FALSE(MayGo("theirs"));
}

TEST_F(NodeTable, WhatReplacesASharedFileWaitsForTheSameJobs) {
  Make("a", 2, job_);
  table_.Apply({.is_opened = true, .object = Id(2), .at = Top("a"), .by = other_job_});
  Make("a.new", 3, job_);
  Rename(3, Top("a.new"), Top("a"), job_);
  ASSERT_TRUE(MayGo("a"));
  EXPECT_EQ(table_.Find("a")->sharers->others, std::vector{other_job_->job});
}

TEST_F(NodeTable, ADirectoryThatIsMovedIntoAnotherSparesIt) {
  Make("outer", 2, job_, kTop, true);
  Make("inner", 3, job_, kTop, true);
  Rename(3, Top("inner"), {Id(2), "inner"}, job_);
  Make("precious", 4, service_, 3);
  EXPECT_FALSE(MayGo("outer"));
}

TEST_F(NodeTable, AnUnknownMakerDeepInsideSparesTheWhole) {
  Make("top", 2, job_, kTop, true);
  Make("below", 3, job_, 2, true);
  EXPECT_TRUE(MayGo("top"));
  Make("file", 4, nullptr, 3);
  EXPECT_EQ(table_.Find("top")->spared(), Spared::kHoldsOthersFiles);
}

TEST_F(NodeTable, OneUserCannotCrowdOutAnother) {
  for (uint64_t number = 2; number < 7; ++number) Make(std::to_string(number), number, job_);
  Make("theirs", 7, InJob(12, 1001));
  EXPECT_EQ(table_.CountWithMaker(), 4U);
  EXPECT_TRUE(MayGo("theirs"));
}

TEST_F(NodeTable, WithNamesMissingNoRenameIsTrusted) {
  Make("draft", 2, job_);
  for (uint64_t number = 3; number < 9; ++number) Make(std::to_string(number), number, nullptr);
  ASSERT_EQ(table_.Find("8"), nullptr);
  Rename(2, Top("draft"), Top("8"), job_);
  EXPECT_EQ(table_.Find("8")->spared(), Spared::kReplacedAnother);
}

}  // namespace
}  // namespace shmwarden
