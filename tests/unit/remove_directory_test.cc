// A directory goes with all that is in it, and with nothing that it only points to.
#include <cstdlib>

#include "tests/unit/remover_fixture.h"

namespace shmwarden {
namespace {

using Entries = std::vector<std::string>;

class RemovingADirectory : public RemoverFixture {
 protected:
  RemovingADirectory() {
    scratch_.MakeDirectory("d/inner");
    scratch_.Write("d/a", "123");
    scratch_.Write("d/inner/b", "45");
  }
  Entries Left() { return List(scratch_.root()); }

  const Registered directory_{Kind::kDir, scratch_.MakeDirectory("d")};
};

TEST_F(RemovingADirectory, TakesItsWholeTreeAndReportsItsSize) {
  const Removal removal = directory_.Remove();
  EXPECT_EQ(removal.outcome, Removal::kRemoved);
  EXPECT_EQ(removal.bytes, 5U);
  EXPECT_EQ(Left(), Entries{});
}

TEST_F(RemovingADirectory, EmptiesReadOnlyDirectoriesInside) {
  ASSERT_EQ(chmod(scratch_.Path("d/inner").c_str(), 0), 0);
  EXPECT_EQ(directory_.Remove().outcome, Removal::kRemoved);
  EXPECT_EQ(Left(), Entries{});
}

TEST_F(RemovingADirectory, FollowsNoLinkInside) {
  scratch_.MakeDirectory("outside");
  scratch_.Write("outside/precious");
  Link("d/to-directory", "outside");
  Link("d/to-file", "outside/precious");
  EXPECT_EQ(directory_.Remove().outcome, Removal::kRemoved);
  EXPECT_EQ(Left(), Entries{"outside"});
  EXPECT_TRUE(Has("outside/precious"));
}

TEST_F(RemovingADirectory, FollowsNoLinkUnderItsName) {
  Rename("d", "moved");
  Link("d", "moved");
  EXPECT_EQ(directory_.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("d") && Has("moved/a"));
}

TEST_F(RemovingADirectory, SparesItsSuccessor) {
  Rename("d", "moved");
  scratch_.MakeDirectory("d");
  EXPECT_EQ(directory_.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("d") && Has("moved/a"));
}

TEST_F(RemovingADirectory, SparesASuccessorMadeWhileItIsEmptied) {
  const Removal removal = directory_.StartRemoval();
  EXPECT_FALSE(Has("d"));
  scratch_.MakeDirectory("d");
  scratch_.Write("d/a");
  EXPECT_TRUE(removal.rest().ok());
  EXPECT_EQ(Left(), Entries{"d"});
  EXPECT_TRUE(Has("d/a"));
}

TEST_F(RemovingADirectory, IsFinishedByTheNextTrackerIfCutShort) {
  EXPECT_EQ(directory_.StartRemoval().outcome, Removal::kRemoved);
  EXPECT_EQ(Left().size(), 1U);
  EXPECT_EQ(directory_.Remove().outcome, Removal::kRemoved);
  EXPECT_EQ(Left(), Entries{});
}

TEST_F(RemovingADirectory, SharedByAllUsersIsRefused) {
  ASSERT_EQ(chmod(directory_.name.c_str(), 01777), 0);
  EXPECT_EQ(directory_.Remove().outcome, Removal::kRefused);
  EXPECT_TRUE(Has("d/a"));
}

TEST_F(RemovingADirectory, ThatHoldsTheHomeIsRefused) {
  const char* home = getenv("HOME");
  const std::optional<std::string> before = home != nullptr ? std::optional(home) : std::nullopt;
  setenv("HOME", scratch_.Path("d/inner").c_str(), 1);
  const Removal removal = directory_.Remove();
  before ? setenv("HOME", before->c_str(), 1) : unsetenv("HOME");
  EXPECT_EQ(removal.outcome, Removal::kRefused);
  EXPECT_TRUE(Has("d/inner/b"));
}

TEST_F(RemovingADirectory, LeavesAnotherUsersFileWhereItWas) {
  if (chown(scratch_.Path("d/inner/b").c_str(), geteuid() + 1, -1) != 0) {
    GTEST_SKIP() << "only root can give a file away";
  }
  directory_.Remove();
  EXPECT_TRUE(Has("d/inner/b"));
  EXPECT_FALSE(Has("d/a"));
}

}  // namespace
}  // namespace shmwarden
