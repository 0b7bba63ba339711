// Nothing unwinds out of the C interface but the end of a thread.
#include <pthread.h>

#include "tests/native/scope.h"

namespace shmwarden {
namespace {

size_t CountDescriptors() {
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  return static_cast<size_t>(std::distance(begin(entries), end(entries)));
}

void* Joined(pthread_t thread) {
  void* result = nullptr;
  EXPECT_EQ(pthread_join(thread, &result), 0);
  return result;
}

pthread_t Started(void* (*work)(void*), void* argument = nullptr) {
  pthread_t thread{};
  EXPECT_EQ(pthread_create(&thread, nullptr, work, argument), 0);
  return thread;
}

TEST(Boundary, ACallbackThatThrowsEndsOnlyItsCall) {
  const std::string path = ScratchDirectory() + "/thrown";
  const Lock lock(path);
  const auto throw_text = [](const shmwarden_resource*, void*) -> int {
    throw std::runtime_error("no");
  };
  const auto throw_number = [](const shmwarden_holder*, void*) -> int { throw 7; };
  EXPECT_EQ(shmwarden_list(throw_text, nullptr), -ECANCELED);
  EXPECT_EQ(shmwarden_lock_holders(path.c_str(), 1, throw_number, nullptr), -ECANCELED);
  EXPECT_STREQ(shmwarden_last_error(), "the callback threw an exception");

  const std::string name = UniqueName();
  InKilledChild([&] { (void)SharedMemory::Create(name, 64); });
  Sweep();
  EXPECT_FALSE(SegmentExists(name));
}

TEST(Boundary, AThreadCanBeCancelledWhileItWaitsForALock) {
  std::string path = ScratchDirectory() + "/cancelled";
  const Lock lock(path);
  const size_t before = CountDescriptors();
  const pthread_t waiter = Started(
      [](void* wanted) -> void* {
        shmwarden_lock_wait(static_cast<char*>(wanted), 1, -1);
        return nullptr;
      },
      path.data());
  pthread_cancel(waiter);
  EXPECT_EQ(Joined(waiter), PTHREAD_CANCELED);
  EXPECT_EQ(CountDescriptors(), before);
  EXPECT_EQ(Lock::Holders(path).size(), 1);
}

TEST(Boundary, ACancellationWaitsForACreateToFinish) {
  std::string name = UniqueName();
  const pthread_t creator = Started(
      [](void* wanted) -> void* {
        pthread_cancel(pthread_self());
        // ASan does not see a cancellation unwind, and would leave a local's guard bytes behind.
        static shmwarden_object* object = nullptr;
        shmwarden_open(SHMWARDEN_SHM, static_cast<char*>(wanted), SHMWARDEN_CREATE, 64,
                       SHMWARDEN_DEFAULT, &object);
        shmwarden_close(object);
        pthread_testcancel();
        return nullptr;
      },
      name.data());
  EXPECT_EQ(Joined(creator), PTHREAD_CANCELED);
  EXPECT_EQ(SharedMemory::Attach(name).size(), 64);
  SharedMemory::Attach(name).Remove();
}

TEST(Boundary, ACallbackMayEndItsThread) {
  auto listed = SharedMemory::Create(UniqueName(), 64);
  const pthread_t lister = Started(
      [](void* mark) -> void* {
        shmwarden_list([](const shmwarden_resource*, void* result) -> int { pthread_exit(result); },
                       mark);
        return nullptr;
      },
      &listed);
  EXPECT_EQ(Joined(lister), &listed);
  EXPECT_FALSE(Resources().empty());
  listed.Remove();
}

}  // namespace
}  // namespace shmwarden
