#include <sys/sem.h>

#include "tests/native/c_checks.h"
#include "tests/native/scope.h"

namespace shmwarden {
namespace {

TEST(CInterface, OpensListsAndRemovesObjects) {
  EXPECT_EQ(CheckObjectsFromC(UniqueName().c_str()), 0);
}
TEST(CInterface, TakesLocksAndPicks) {
  EXPECT_EQ(CheckLocksFromC((ScratchDirectory() + "/c").c_str()), 0);
}
TEST(CInterface, TakesOptionsOfALaterReleaseUnlessTheyAskForMore) {
  EXPECT_EQ(CheckOptionsFromC((ScratchDirectory() + "/options").c_str()), 0);
}
TEST(CInterface, RefusesBadInput) { EXPECT_EQ(CheckBadInputFromC(UniqueName().c_str()), 0); }

TEST(CppInterface, ClosingLeavesTheObjectAndDeathTakesIt) {
  const std::string name = UniqueName();
  InKilledChild([&] {
    SharedMemory::Create(name, 64).data()[0] = 'x';
    if (SharedMemory::Attach(name).data()[0] != 'x') throw std::logic_error("the content is lost");
  });
  Sweep();
  EXPECT_FALSE(SegmentExists(name));
}

TEST(CppInterface, AForkedChildOwnsNothingOfItsParents) {
  auto segment = SharedMemory::Create(UniqueName(), 64);
  InKilledChild([&] { (void)SharedMemory::Attach(segment.name()); });
  Sweep();
  EXPECT_EQ(Resources().at(0).owner_pid, getpid());
  segment.Remove();
}

TEST(CppInterface, TransferLetsAnObjectOutliveItsCreator) {
  const std::string name = UniqueName();
  InKilledChild([&] { SharedMemory::Create(name, 64).Transfer(getppid()); });
  Sweep();
  EXPECT_EQ(Resources().at(0).owner_pid, getpid());
  SharedMemory::Attach(name).Remove();
}

TEST(CppInterface, SemaphoresHaveTheirValueAndTheirCount) {
  auto made = Semaphore::CreateOrAttach(UniqueName(), 2);
  const auto seen = Semaphore::CreateOrAttach(made.name(), 9);
  EXPECT_EQ(sem_trywait(made.semaphore()) + sem_trywait(seen.semaphore()), 0);
  EXPECT_EQ(sem_trywait(seen.semaphore()), -1);
  made.Remove();

  auto set = SysvSemaphores::Create("", 3);
  EXPECT_EQ(SysvSemaphores::Attach(set.name()).size(), 3);
  EXPECT_EQ(semctl(set.sysv_id(), 2, GETVAL), 0);
  set.Remove();
}

TEST(CppInterface, RemoveSparesASuccessor) {
  const std::string path = ScratchDirectory() + "/file";
  auto first = File::Create(path);
  std::filesystem::remove(path);
  auto second = File::Create(path);
  EXPECT_EQ(FailureOf([&] { first.Remove(); }).first, ENOENT);
  second.Remove();
}

TEST(CppInterface, ALockIsHeldUntilItIsDestroyed) {
  const std::string path = ScratchDirectory() + "/cpp";
  {
    Lock held(path);
    EXPECT_FALSE(Lock::Try(path));
    EXPECT_EQ(Lock::Holders(path).at(0).pid, getpid());
    InKilledChild([&] { held.Release(); });
    EXPECT_FALSE(Lock::Wait(path, 1, {}));
  }
  InKilledChild([&] { new Lock(path); });
  EXPECT_TRUE(Lock::Try(path, 1, std::chrono::seconds(30)));
  const Lock first = Pick({"x", "y"}, path);
  EXPECT_EQ(Pick({"x", "y"}, path).index(), 1);
}

}  // namespace
}  // namespace shmwarden
