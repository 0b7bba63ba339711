#include <cstring>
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

TEST_P(Arenas, AreInterleavedExactlyWhenTheySaySo) {
  int mode = -1;
  syscall(SYS_get_mempolicy, &mode, nullptr, 0, arena_.Address(64), MPOL_F_ADDR);
  EXPECT_EQ(arena_.interleaved(), mode == MPOL_INTERLEAVE);
}

INSTANTIATE_TEST_SUITE_P(Both, Arenas, testing::Values(Kind::kShm, Kind::kSysvShm),
                         [](const auto& test) {
                           return test.param == Kind::kShm ? "Posix" : "Sysv";
                         });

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
