// Nothing is read or removed outside a directory that was found to be ours.
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "tests/unit/checks.h"
#include "tests/unit/scratch.h"
#include "tracker/intake/own_files.h"
#include "tracker/store/database_file.h"

namespace shmwarden {
namespace {

constexpr const char* kScopeName = "0123456789ab-01234567";

class StateDirectory : public testing::Test {
 protected:
  std::string InScope(const std::string& relative) const {
    return Concat("root/", kScopeName, '/', relative);
  }
  bool Has(const std::string& relative) const { return Exists(scratch_.Path(relative)); }

  // What another user could do once the name is free.
  void SwapForLinkTo(const std::string& relative, const std::string& target) {
    ASSERT_EQ(rename(scratch_.Path(relative).c_str(), scratch_.Path("aside").c_str()), 0);
    ASSERT_EQ(symlink(scratch_.MakeDirectory(target).c_str(), scratch_.Path(relative).c_str()), 0);
  }

  Scratch scratch_;
  const StatePlace place_ = StatePlace::OfScope(Concat(scratch_.Path("root/"), kScopeName));
  const StateDir dir_ = Must(place_.Enter());
  const SystemTime much_later_ = SystemNow() + 1h;
};

TEST_F(StateDirectory, LosesOnlyOldUnlockedDraftsThatAreNamedAsItsOwn) {
  for (const char* leaf : {"journals/.7-8-9-1", "jobs/.7-00000001", "journals/.bashrc",
                           "journals/.7-8-9-2", "journals/7-8-9-3"})
    scratch_.Write(InScope(leaf));
  const Fd locked = dir_.journals.OpenFile(".7-8-9-2", O_RDONLY);
  ASSERT_EQ(LockFile(locked.get(), LockMode::kShared), LockOutcome::kTaken);
  RemoveDrafts(dir_, SystemNow());
  EXPECT_EQ(dir_.journals.List().size(), 4U);
  RemoveDrafts(dir_, much_later_);
  EXPECT_FALSE(Has(InScope("journals/.7-8-9-1")) || Has(InScope("jobs/.7-00000001")));
  EXPECT_EQ(dir_.journals.List().size(), 3U);
}

TEST_F(StateDirectory, RemovesNothingThroughALinkThatHasTakenItsName) {
  SwapForLinkTo(InScope("journals"), "private");
  scratch_.Write("private/.7-8-9-1");
  scratch_.Write("private/7-8-9-1");
  EXPECT_FALSE(place_.LeadsTo(dir_));
  EXPECT_TRUE(FailedWith(place_.Enter(), kForbidden, "symbolic link"));
  RemoveDrafts(dir_, much_later_);
  RemoveScope(Must(place_.OpenRoot()), dir_);
  EXPECT_EQ(List(scratch_.Path("private")).size(), 2U);
}

TEST_F(StateDirectory, KeepsItsDatabaseToItselfWhenItsNameIsTaken) {
  SwapForLinkTo(Concat("root/", kScopeName), "private");
  scratch_.Write("private/state.db", "precious");
  scratch_.Write("private/state.db-wal", "precious");
  DatabaseFile database(dir_.scope);
  database.Maintain();
  EXPECT_TRUE(Succeeded(database.Commit({.history = {{.kind = Kind::kShm, .name = "/a"}}})));
  EXPECT_TRUE(Has("aside/state.db"));
  EXPECT_EQ(ContentOf(scratch_.Path("private/state.db")) +
                ContentOf(scratch_.Path("private/state.db-wal")),
            "preciousprecious");
}

TEST_F(StateDirectory, GoesWholeUnlessItHoldsSomeoneElsesFile) {
  for (const char* leaf :
       {"journals/7-8-9-1", "jobs/7-00000001", "state.db", "tracker.1.log", "notes.txt"})
    scratch_.Write(InScope(leaf));
  RemoveScope(Must(place_.OpenRoot()), dir_);
  EXPECT_EQ(dir_.scope.List(), std::vector<std::string>{"notes.txt"});
  dir_.scope.RemoveFile("notes.txt");
  RemoveScope(Must(place_.OpenRoot()), dir_);
  EXPECT_TRUE(List(scratch_.Path("root")).empty());
}

TEST_F(StateDirectory, TakesNoNameThatCouldLeadOutOfIt) {
  for (const char* leaf : {"..", "../x", "/etc/passwd", ""})
    EXPECT_THROW(dir_.jobs.Has(leaf), CheckFailure) << leaf;
}

TEST_F(StateDirectory, IsKnownByItsShapeAndByWhatHoldsIt) {
  for (const std::string& state :
       {InScope("state.db"), InScope("journals"), InScope("jobs/x"), std::string("root")}) {
    EXPECT_TRUE(place_.IsOrHoldsState(scratch_.Path(state))) << state;
  }
  EXPECT_TRUE(place_.IsOrHoldsState(scratch_.root()));
  EXPECT_FALSE(place_.IsOrHoldsState(scratch_.Write("root/pick-0.0")));
  EXPECT_FALSE(place_.IsOrHoldsState(scratch_.MakeDirectory("root-of-mine")));
}

}  // namespace
}  // namespace shmwarden
