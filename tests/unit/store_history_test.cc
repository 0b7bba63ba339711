// The history's filters, pages and bound.
#include "schema/bounds.h"
#include "tests/unit/stored_rows.h"

namespace shmwarden {
namespace {

using Times = std::vector<int64_t>;

class History : public testing::Test {
 protected:
  void SetUp() override {
    Add({{.time = At(10ns), .kind = Kind::kShm, .name = "/a", .run = 7},
         {.time = At(20ns), .kind = Kind::kSem, .name = "/a", .run = UINT64_MAX},
         {.time = At(30ns), .kind = Kind::kShm, .name = "/ab", .run = 7}});
  }
  void Add(std::vector<HistoryRow> rows) {
    ASSERT_TRUE(Succeeded(store_->Commit({.history = std::move(rows)})));
  }
  Times TimesOf(const HistoryFilter& filter) {
    Times times;
    for (const HistoryRow& row : Must(store_->History(filter)))
      times.push_back(Nanoseconds(row.time));
    return times;
  }

  std::unique_ptr<Store> store_ = Must(Store::Open(Store::kInMemory));
};

TEST_F(History, GivesEveryFieldBack) {
  const HistoryRow row{
      0,          At(40ns),          Kind::kDir, "/tmp/x",       uint64_t{1} << 40, 100,
      "train.py", MakeJobId(100, 1), 9,          Lifetime::kJob, Cause::kJobEnded,  101,
      "a.py:3"};
  Add({row});
  EXPECT_EQ(FieldsOf(Must(store_->History({.limit = 9})).at(3)), FieldsOf(row));
}

TEST_F(History, KeepsAPlacementWithoutHarmToThePids) {
  const Placement placement{UINT32_MAX, INT32_MAX};
  Add({{.kind = Kind::kShm, .owner_pid = 100, .cause_pid = 101, .placement = placement}});
  const HistoryRow row = Must(store_->History({.limit = 9})).at(3);
  EXPECT_EQ(std::tuple(row.owner_pid, row.cause_pid, row.placement),
            std::tuple(100, 101, placement));
}

TEST_F(History, FiltersByTimeKindNameAndRun) {
  EXPECT_EQ(TimesOf({.limit = 9}), (Times{10, 20, 30}));
  EXPECT_EQ(TimesOf({.limit = 9, .since = At(20ns)}), (Times{20, 30}));
  EXPECT_EQ(TimesOf({.limit = 9, .kind = Kind::kShm}), (Times{10, 30}));
  EXPECT_EQ(TimesOf({.limit = 9, .name = "/a"}), (Times{10, 20}));
  EXPECT_EQ(TimesOf({.limit = 9, .run = UINT64_MAX}), Times{20});
  EXPECT_EQ(TimesOf({.limit = 9, .since = At(11ns), .kind = Kind::kShm, .run = 7}), Times{30});
  EXPECT_EQ(TimesOf({.limit = 9, .name = "/%"}), Times{});
}

TEST_F(History, ComesInPagesOldestFirst) {
  const std::vector<HistoryRow> first = Must(store_->History({.limit = 2}));
  ASSERT_EQ(first.size(), 2U);
  EXPECT_EQ(TimesOf({.after = first.back().id, .limit = 2}), Times{30});
}

TEST_F(History, DropsItsOldestRowsPastTheBound) {
  Add(std::vector(limits::kHistoryRows - 1, HistoryRow{.time = At(40ns), .kind = Kind::kShm}));
  const Times times = TimesOf({.limit = 2 * limits::kHistoryRows});
  ASSERT_EQ(times.size(), limits::kHistoryRows);
  EXPECT_EQ(times.front(), 30);
}

}  // namespace
}  // namespace shmwarden
