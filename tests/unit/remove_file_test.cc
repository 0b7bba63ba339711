// Files, segments and semaphores go, and whatever has taken their place stays.
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "tests/unit/remover_fixture.h"

namespace shmwarden {
namespace {

using RemovingAFile = RemoverFixture;

class RemovingAPosixObject : public RemoverFixture {
 protected:
  ~RemovingAPosixObject() override {
    shm_unlink(name_.c_str());
    sem_unlink(name_.c_str());
  }
  Fd MakeSegment(off_t bytes) {
    Fd segment(shm_open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600));
    EXPECT_EQ(posix_fallocate(segment.get(), 0, bytes), 0);
    return segment;
  }
  bool IsThere(Kind kind) { return OpsOf(kind).Identify(name_).presence == Lookup::kPresent; }

  const std::string name_ = '/' + LeafOf(scratch_.root()) + std::to_string(getpid());
};

TEST_F(RemovingAFile, UnlinksItAndReportsItsSizeUnderEitherScheme) {
  for (const auto scheme : {Identity::Scheme::kNone, Identity::Scheme::kInode}) {
    const Removal removal = Registered(Kind::kFile, scratch_.Write("a", "12345"), scheme).Remove();
    EXPECT_EQ(removal.outcome, Removal::kRemoved);
    EXPECT_EQ(removal.bytes, 5U);
    EXPECT_FALSE(Has("a"));
  }
}

TEST_F(RemovingAFile, ThatIsGoneIsNoFailure) {
  scratch_.MakeDirectory("d");
  const Registered file(Kind::kFile, scratch_.Write("d/a"));
  ASSERT_EQ(unlink(file.name.c_str()), 0);
  EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
  Rename("d", "e");
  EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
}

TEST_F(RemovingAFile, SparesItsSuccessorUnderEitherScheme) {
  for (const auto scheme : {Identity::Scheme::kNone, Identity::Scheme::kInode}) {
    const Registered file(Kind::kFile, scratch_.Write("a"), scheme);
    scratch_.Write("next");
    Rename("next", "a");
    EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
    EXPECT_TRUE(Has("a"));
  }
}

TEST_F(RemovingAFile, FollowsNoLinkUnderItsName) {
  const Registered file(Kind::kFile, scratch_.Write("a"));
  Rename("a", "moved");
  Link("a", "moved");
  EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("a") && Has("moved"));
}

TEST_F(RemovingAFile, FollowsNoLinkThatReplacedAParent) {
  scratch_.MakeDirectory("top/d");
  const Registered file(Kind::kFile, scratch_.Write("top/d/a"));
  Rename("top", "moved");
  Link("top", "moved");
  EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("moved/d/a"));
}

TEST_F(RemovingAFile, TouchesNothingWhenItsParentWasSwapped) {
  scratch_.MakeDirectory("d");
  const Registered file(Kind::kFile, scratch_.Write("d/a"));
  Rename("d", "moved");
  scratch_.MakeDirectory("d");
  scratch_.Write("d/a");
  EXPECT_EQ(file.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("d/a") && Has("moved/a"));
}

TEST_F(RemovingAFile, WaitsWhileAnotherHoldsItsLock) {
  const Registered file(Kind::kFile, scratch_.Write("a"));
  Fd holder = Open(file.name, O_RDONLY);
  ASSERT_EQ(flock(holder.get(), LOCK_SH), 0);
  EXPECT_EQ(file.Remove().outcome, Removal::kNotYet);
  EXPECT_TRUE(Has("a"));
  holder = Fd();
  EXPECT_EQ(file.Remove().outcome, Removal::kRemoved);
}

TEST_F(RemovingAFile, NeverTakesADirectory) {
  Registered directory(Kind::kDir, scratch_.MakeDirectory("d"));
  directory.kind = Kind::kFile;
  EXPECT_EQ(directory.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(Has("d"));
}

TEST_F(RemovingAFile, OfAnotherUserIsRefused) {
  const Registered file(Kind::kFile, scratch_.Write("a"));
  if (chown(file.name.c_str(), geteuid() + 1, -1) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_EQ(file.Remove().outcome, Removal::kRefused);
  EXPECT_TRUE(Has("a"));
}

TEST_F(RemovingAFile, WorksAcrossDirectoriesInOneRun) {
  ParentCache parents;
  for (const std::string directory : {"d", "e", "d"}) {
    scratch_.MakeDirectory(directory);
    const Registered file(Kind::kFile, scratch_.Write(directory + "/a"));
    EXPECT_EQ(FileOps().Remove({file.kind, file.name, file.identity}, parents).outcome,
              Removal::kRemoved);
    EXPECT_FALSE(Has(directory + "/a"));
  }
}

TEST_F(RemovingAPosixObject, TakesASemaphoreAndNotTheSegmentOfTheSameName) {
  MakeSegment(1);
  sem_t* semaphore = sem_open(name_.c_str(), O_CREAT | O_EXCL, 0600, 0);
  ASSERT_NE(semaphore, SEM_FAILED);
  sem_close(semaphore);
  EXPECT_EQ(Registered(Kind::kSem, name_).Remove().outcome, Removal::kRemoved);
  EXPECT_FALSE(IsThere(Kind::kSem));
  EXPECT_TRUE(IsThere(Kind::kShm));
}

TEST_F(RemovingAPosixObject, SparesASuccessorMadeAtOnce) {
  MakeSegment(1);
  const Registered segment(Kind::kShm, name_);
  ASSERT_EQ(shm_unlink(name_.c_str()), 0);
  MakeSegment(1);
  EXPECT_EQ(segment.Remove().outcome, Removal::kNotThere);
  EXPECT_TRUE(IsThere(Kind::kShm));
}

TEST_F(RemovingAPosixObject, FreesALargeSegmentsNameFirstAndItsPagesLater) {
  MakeSegment(8 << 20);
  const Removal removal = Registered(Kind::kShm, name_).StartRemoval();
  EXPECT_EQ(removal.outcome, Removal::kRemoved);
  EXPECT_EQ(removal.bytes, 8U << 20);
  EXPECT_FALSE(IsThere(Kind::kShm));
  EXPECT_TRUE(removal.rest);
}

}  // namespace
}  // namespace shmwarden
