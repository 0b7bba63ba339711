// Modes, read-only attaches, scope owners and error codes.
#include <sys/shm.h>
#include <sys/stat.h>

#include <shmwarden/arena.hpp>

#include "tests/native/scope.h"

namespace shmwarden {
namespace {

unsigned ModeOf(const std::string& path) {
  return static_cast<unsigned>(std::filesystem::status(path).permissions());
}

TEST(Mode, IsGivenToEachKindWhateverTheUmask) {
  const mode_t before = umask(077);
  const std::string path = ScratchDirectory() + UniqueName();
  const Scoped plain(SharedMemory::Create(UniqueName(), 64));
  const Scoped segment(SharedMemory::Create(UniqueName(), {.size = 64, .mode = 0664}));
  const Scoped semaphore(Semaphore::Create(UniqueName(), {.mode = 0666}));
  const Scoped file(File::Create(path + "f", {.mode = 0640}));
  const Scoped directory(Directory::Create(path + "d", {.mode = 0660}));
  const Scoped queue(MessageQueue::Create(UniqueName(), {.mode = 0644}));
  const Scoped sysv(SysvMemory::Create("", {.size = 64, .mode = 0640}));
  umask(before);
  EXPECT_EQ(ModeOf("/dev/shm" + plain->name()), 0600);
  EXPECT_EQ(ModeOf("/dev/shm" + segment->name()), 0664);
  EXPECT_EQ(ModeOf("/dev/shm/sem." + semaphore->name().substr(1)), 0666);
  EXPECT_EQ(ModeOf(file->name()), 0640);
  EXPECT_EQ(ModeOf(directory->name()), 0770);
  EXPECT_EQ(ModeOf("/proc/self/fd/" + std::to_string(queue->fd())), 0644);
  shmid_ds facts{};
  shmctl(sysv->sysv_id(), IPC_STAT, &facts);
  EXPECT_EQ(facts.shm_perm.mode, 0640);
}

TEST(Mode, IsRefusedIfItWasMeantInOctalOrShutsOutTheOwner) {
  for (const unsigned mode : {660U, 0444U, 04777U}) {
    std::error_code error;
    EXPECT_FALSE(SharedMemory::Create(UniqueName(), {.size = 1, .mode = mode}, error));
    EXPECT_EQ(error, std::errc::invalid_argument);
  }
}

// The kernel fills the byte for us, and so reports a fault where a write would be killed.
bool CanWriteTo(const char* address) { return getentropy(const_cast<char*>(address), 1) == 0; }

TEST(ReadOnly, SeesTheDataAndCannotChangeIt) {
  const Scoped posix(SharedMemory::Create(UniqueName(), 64));
  const Scoped sysv(SysvMemory::Create("", 64));
  const auto posix_view = SharedMemory::AttachReadOnly(posix->name());
  const auto sysv_view = SysvMemory::AttachReadOnly(sysv->name());
  EXPECT_TRUE(CanWriteTo(posix->data()) && CanWriteTo(sysv->data()));
  *posix->data() = *sysv->data() = 'x';
  for (const char* data : {posix_view.data(), sysv_view.data()}) {
    EXPECT_EQ(*data, 'x');
    EXPECT_FALSE(CanWriteTo(data));
  }
  EXPECT_EQ(write(posix_view.fd(), "y", 1), -1);

  Scoped arena(Arena::Create(Kind::kShm, UniqueName(), {.bytes = 1 << 16}));
  EXPECT_FALSE(CanWriteTo(Arena::AttachReadOnly(Kind::kShm, arena->name()).Address(64)));
  const Scoped semaphore(Semaphore::Create(UniqueName()));
  EXPECT_EQ(FailureOf([&] { (void)Semaphore::AttachReadOnly(semaphore->name()); }).first, EINVAL);
}

TEST(Scoped, RemovesAtTheEndOfTheScopeOfItsLastHolder) {
  const std::string name = UniqueName();
  std::optional<Scoped<SharedMemory>> outer;
  {
    Scoped inner(SharedMemory::Create(name, 64));
    outer.emplace(std::move(inner));
  }
  EXPECT_TRUE(SegmentExists(name));
  outer.reset();
  EXPECT_FALSE(SegmentExists(name));
}

TEST(Scoped, RemovesNothingInAForkOrAnAttacher) {
  std::optional<Scoped<SharedMemory>> segment(SharedMemory::Create(UniqueName(), 64));
  const std::string name = (*segment)->name();
  InKilledChild([&] {
    segment.reset();
    const Scoped attached(SharedMemory::CreateOrAttach(name, 64));
  });
  { const Scoped own_attach(SharedMemory::Attach(name)); }
  EXPECT_TRUE(SegmentExists(name));
}

TEST(Scoped, RemovesNothingThatIsKeptHandedOnReplacedOrMeantToLastLonger) {
  const std::string name = UniqueName();
  const std::vector<std::function<void(SharedMemory&)>> changes{
      [](SharedMemory& segment) { segment.Keep(); },
      [](SharedMemory& segment) { segment.Transfer(getppid()); },
      [](SharedMemory& segment) { segment.Adopt(Lifetime::kLastUser); },
      [](SharedMemory& segment) {
        segment.Remove();
        (void)SharedMemory::Create(segment.name(), 64);
      }};
  for (const auto& change : changes) {
    change(*Scoped(SharedMemory::Create(name, 64)));
    EXPECT_TRUE(std::filesystem::remove("/dev/shm" + name));
  }
}

TEST(Scoped, TakesADirectorysContentsUnlessOneOfThemIsAnothers) {
  const std::string path = ScratchDirectory() + UniqueName();
  for (const bool is_handed_on : {false, true}) {
    {
      const Scoped directory(Directory::Create(path));
      File file = File::Create(path + "/file");
      if (is_handed_on) file.Transfer(getppid());
    }
    EXPECT_EQ(std::filesystem::remove_all(path), is_handed_on ? 2 : 0);
  }
}

TEST(ErrorCodes, AreSetByAFailureAndClearedByASuccess) {
  const std::string name = UniqueName();
  const std::string path = ScratchDirectory() + name;
  std::error_code error;
  EXPECT_FALSE(SharedMemory::Attach(name, error));
  EXPECT_EQ(error, std::errc::no_such_file_or_directory);
  EXPECT_NE(std::string(shmwarden_last_error()).find(name), std::string::npos);
  std::optional<SharedMemory> segment = SharedMemory::CreateOrAttach(name, {.size = 1}, error);
  EXPECT_FALSE(error);
  if (segment) segment->Remove(error);
  Track(Kind::kShm, name, {}, 0, error);
  EXPECT_EQ(error, std::errc::no_such_file_or_directory);

  const Lock held(path);
  EXPECT_FALSE(Lock::Try(path, 1, {}, error));
  EXPECT_FALSE(error);
  EXPECT_FALSE(Lock::Try(path, 0, {}, error));
  EXPECT_EQ(error, std::errc::invalid_argument);

  const PickOptions both{
      .choices = {"a", "b"}, .prefix = path, .max_users = 1, .count = 2, .timeout = {}};
  const Lock picked = PickWith(both);
  EXPECT_EQ(picked.choices(), both.choices);
  EXPECT_FALSE(PickWith(both, error));
  EXPECT_EQ(error, std::errc::timed_out);
}

}  // namespace
}  // namespace shmwarden
