#include <algorithm>
#include <cstring>
#include <random>
#include <shmwarden/arena.hpp>

#include "tests/native/scope.h"

namespace shmwarden {
namespace {

constexpr uint64_t kMost = 200'000;  // Of one pool.

class Arenas : public testing::TestWithParam<Kind> {
 protected:
  void TearDown() override { arena_.Remove(); }

  Arena arena_ = Arena::Create(GetParam(), GetParam() == Kind::kShm ? UniqueName() : "",
                               {.bytes = 1 << 20, .pools = 4, .interleave = true});
};

TEST_P(Arenas, AllocateFromTheClientsPoolAndThenFromTheOthers) {
  for (const size_t pool : {2, 3, 0, 1}) EXPECT_EQ(arena_.PoolOf(arena_.Allocate(6, kMost)), pool);
  const auto [number, message] = FailureOf([&] { (void)arena_.Allocate(6, kMost); });
  EXPECT_EQ(number, ENOMEM);
  EXPECT_NE(message.find("full"), std::string::npos);
  EXPECT_EQ(FailureOf([&] { (void)arena_.Allocate(0, UINT64_MAX); }).first, ENOMEM);
}

TEST_P(Arenas, JoinWhatIsFreed) {
  std::vector<uint64_t> offsets(100);
  for (uint64_t& offset : offsets) offset = arena_.Allocate(1, 2000);
  for (const uint64_t offset : offsets) {
    EXPECT_EQ(offset % 64, 0);
    std::memset(arena_.Address(offset, 2000), 0xff, 2000);
  }
  for (const uint64_t offset : offsets) arena_.Free(offset);
  EXPECT_EQ(arena_.PoolOf(arena_.Allocate(1, kMost)), 1);
}

TEST_P(Arenas, RefuseADoubleFreeAndAStrayOffset) {
  const uint64_t offset = arena_.Allocate(0, 10);
  arena_.Free(offset);
  for (const uint64_t bad : {offset, offset + 1, uint64_t{0}, UINT64_MAX}) {
    EXPECT_EQ(FailureOf([&] { arena_.Free(bad); }).first, EINVAL);
  }
  EXPECT_EQ(FailureOf([&] { (void)arena_.Address(arena_.size() - 1, 2); }).first, ERANGE);
}

TEST_P(Arenas, LetAnAttacherWriteButNotAllocate) {
  const uint64_t offset = arena_.Allocate(0, 10);
  InKilledChild([&] { *Arena::Attach(GetParam(), arena_.name()).Address(offset) = 'x'; });
  Sweep();
  Arena attached = Arena::Attach(GetParam(), arena_.name());
  EXPECT_EQ(*attached.Address(offset), 'x');
  EXPECT_EQ(FailureOf([&] { (void)attached.Allocate(0, 1); }).first, EPERM);
}

TEST_P(Arenas, RefuseAForkAndLoseNothingByIt) {
  const uint64_t offset = arena_.Allocate(0, 10);
  InKilledChild([&] {
    const bool is_refused = FailureOf([&] { arena_.Free(offset); }).first == EPERM &&
                            FailureOf([&] { (void)arena_.Allocate(0, 1); }).first == EPERM;
    if (!is_refused) throw std::logic_error("a fork has managed the pools");
    *arena_.Address(offset) = 'x';
  });
  EXPECT_NE(arena_.Allocate(0, 10), offset);
  EXPECT_EQ(*arena_.Address(offset), 'x');
}

TEST_P(Arenas, SurviveAnAttacherThatOverwritesEverything) {
  const std::array offsets{arena_.Allocate(0, 100), arena_.Allocate(0, 100)};
  InKilledChild([&] {
    const Arena attached = Arena::Attach(GetParam(), arena_.name());
    std::memset(attached.Address(offsets[0]), 0xa5, attached.size() - offsets[0]);
  });
  for (const uint64_t offset : offsets) arena_.Free(offset);
  const PoolStatistics pool = arena_.Statistics().pools[0];
  EXPECT_EQ(arena_.Allocate(0, pool.capacity), offsets[0]);
}

TEST_P(Arenas, NeverOverlapBlocksAndCountThem) {
  std::mt19937 random(static_cast<unsigned>(getpid()));
  SCOPED_TRACE(getpid());
  std::map<uint64_t, uint64_t> blocks;
  uint64_t used = 0;
  uint64_t refusals = 0;
  for (int step = 0; step < 5000; ++step) {
    std::error_code error;
    const uint64_t bytes = 64 * (1 + random() % 300);
    if (const auto some = blocks.lower_bound(random() % (3 << 20)); some != blocks.end()) {
      arena_.Free(some->first);
      used -= blocks.extract(some).mapped();
    } else if (const uint64_t offset = arena_.Allocate(random(), bytes - random() % 64, error)) {
      const auto next = blocks.lower_bound(offset);
      ASSERT_TRUE(next == blocks.end() || offset + bytes <= next->first);
      ASSERT_TRUE(next == blocks.begin() ||
                  std::prev(next)->first + std::prev(next)->second <= offset);
      used += blocks[offset] = bytes;
    }
    refusals += error == std::errc::not_enough_memory ? 1 : 0;
    ASSERT_EQ(arena_.Statistics().total.used, used);
  }
  EXPECT_EQ(arena_.Statistics().total.blocks, blocks.size());
  for (const auto& [offset, bytes] : blocks) arena_.Free(offset);
  const ArenaStatistics statistics = arena_.Statistics();
  EXPECT_GT(refusals, 0);
  EXPECT_EQ(statistics.refusals, refusals);
  EXPECT_GE(statistics.total.peak, used);
  for (const PoolStatistics& pool : statistics.pools) EXPECT_EQ(pool.largest_free, pool.capacity);
}

TEST_P(Arenas, AreInterleavedExactlyWhenTheySaySo) {
  int mode = -1;
  syscall(SYS_get_mempolicy, &mode, nullptr, 0, arena_.Address(64), MPOL_F_ADDR);
  EXPECT_EQ(arena_.interleaved(), mode == MPOL_INTERLEAVE);
}

INSTANTIATE_TEST_SUITE_P(Both, Arenas, testing::Values(Kind::kShm, Kind::kSysvShm),
                         [](const auto& test) {
                           return test.param == Kind::kShm ? "Posix" : "Sysv";
                         });

// How many of two forks can allocate once the creator has gone.
int CountSuccessors(bool creator_goes_on) {
  std::array<int, 2> answers{};
  EXPECT_EQ(pipe(answers.data()), 0);
  InKilledChild([&] {
    Arena arena = Arena::Create(Kind::kShm, UniqueName(), {.bytes = 1 << 20});
    const pid_t creator = getpid();
    const uint64_t first = arena.Allocate(0, 1);
    for (int forks = 0; forks < 2; ++forks) {
      if (fork() != 0) continue;
      while (getppid() == creator) usleep(1000);
      std::error_code error;
      const char answer = arena.Allocate(0, 1, error) > first ? 'y' : 'n';
      _exit(write(answers[1], &answer, 1) == 1 ? 0 : 1);
    }
    if (creator_goes_on) (void)arena.Allocate(0, 1);
  });
  close(answers[1]);
  std::string all;
  for (char answer = 0; read(answers[0], &answer, 1) == 1;) all += answer;
  EXPECT_EQ(all.size(), 2);
  close(answers[0]);
  Sweep();
  return static_cast<int>(std::ranges::count(all, 'y'));
}

TEST(Arena, PassesToOneForkOfADeadCreatorIfItsCopyIsCurrent) {
  EXPECT_EQ(CountSuccessors(false), 1);
  EXPECT_EQ(CountSuccessors(true), 0);
}

TEST(Arena, RefusesWhatCannotBeOne) {
  const std::string name = UniqueName();
  EXPECT_EQ(FailureOf([&] { (void)Arena::Create(Kind::kShm, name, {1 << 20, 0}); }).first, EINVAL);
  EXPECT_EQ(FailureOf([&] { (void)Arena::Create(Kind::kFile, name, {1 << 20}); }).first, EINVAL);
  auto plain = SharedMemory::Create(name, 4096);
  EXPECT_EQ(FailureOf([&] { (void)Arena::Attach(Kind::kShm, name); }).first, EAGAIN);
  plain.Remove();
}

}  // namespace
}  // namespace shmwarden
