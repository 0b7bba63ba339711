#include <thread>

#include "tests/native/scope.h"

namespace shmwarden {
namespace {

void OnThreads(int rounds, const std::function<void()>& work) {
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < rounds; ++round) work();
    });
  }
}

TEST(Threads, CreateQueryAndRemoveAtOnce) {
  OnThreads(200, [] {
    auto segment = SharedMemory::Create(UniqueName(), 64);
    (void)SharedMemory::Attach(segment.name());
    EXPECT_FALSE(Resources().empty());
    segment.Remove();
  });
}

TEST(Threads, ExactlyOneCreatesAndNoneSeesItHalfMade) {
  const std::string name = UniqueName();
  std::atomic<int> creators;
  OnThreads(20, [&] {
    const auto segment = SharedMemory::CreateOrAttach(name, 1 << 20);
    EXPECT_EQ(segment.size(), 1 << 20);
    creators += segment.created() ? 1 : 0;
  });
  EXPECT_EQ(creators, 1);
  SharedMemory::Attach(name).Remove();
}

TEST(Threads, ALockExcludesThem) {
  std::atomic<int> inside;
  OnThreads(20, [&] {
    const Lock lock(ScratchDirectory() + "/lock", 2);
    EXPECT_LE(++inside, 2);
    std::this_thread::yield();
    --inside;
  });
}

TEST(Threads, AForkAmongThemGetsAClientOfItsOwn) {
  auto parents = SharedMemory::Create(UniqueName(), 64);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      shmwarden_unregister(SHMWARDEN_SHM, "/nothing");
    }
  });
  for (int round = 0; round < 30; ++round) {
    const std::string name = UniqueName();
    InKilledChild([&] { (void)SharedMemory::Create(name, 64); });
    Sweep();
    EXPECT_FALSE(SegmentExists(name));
  }
  parents.Remove();
}

}  // namespace
}  // namespace shmwarden
