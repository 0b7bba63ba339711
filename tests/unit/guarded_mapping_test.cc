#include "tracker/intake/guarded_mapping.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace shmwarden {
namespace {

class FileOfTwoPages : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(ftruncate(file_.get(), 2 * page_), 0);
    guarded_ = GuardedMapping(file_.get(), 2 * page_);
    ASSERT_TRUE(guarded_);
    guarded_.data()[0] = guarded_.data()[page_] = 'x';
    ASSERT_FALSE(guarded_.HasLostPages());
  }

  static char Touch(const volatile char* address) { return *address; }

  const long page_ = getpagesize();
  const Fd file_{memfd_create("two pages", MFD_CLOEXEC)};
  GuardedMapping guarded_;
};

TEST_F(FileOfTwoPages, ReadsAsZerosWhereItWasCut) {
  ASSERT_EQ(ftruncate(file_.get(), page_), 0);
  EXPECT_EQ(Touch(guarded_.data() + page_), 0);
  EXPECT_EQ(Touch(guarded_.data()), 'x');
  EXPECT_TRUE(guarded_.HasLostPages());
}

TEST_F(FileOfTwoPages, StillKillsThroughAMappingWithNoGuard) {
  const Mapping plain(file_.get(), page_, PROT_READ);
  ASSERT_EQ(ftruncate(file_.get(), 0), 0);
  const rlimit no_core{};
  EXPECT_EXIT((setrlimit(RLIMIT_CORE, &no_core), Touch(plain.data())),
              testing::KilledBySignal(SIGBUS), "");
}

}  // namespace
}  // namespace shmwarden
