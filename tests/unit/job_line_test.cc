// CPython's and loky's wire formats.
#include "schema/job_line.h"

#include <gtest/gtest.h>

#include "common/base/text.h"

namespace shmwarden {
namespace {

WorkerChange Registers(Kind kind, const char* name, bool counted = false) {
  return op::Register{.object = {kind, name}, .terms = {.counted = counted}};
}

TEST(JobLine, ReadsCPythonsColonFormat) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/psm_1:shared_memory"), Registers(Kind::kShm, "/psm_1"));
  EXPECT_EQ(DecodeJobLine("UNREGISTER:mp-x:semaphore"),
            WorkerChange(op::Unregister{{Kind::kSem, "/mp-x"}}));
}

TEST(JobLine, AllowsColonsInAName) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/a:b::shared_memory"), Registers(Kind::kShm, "/a:b:"));
}

TEST(JobLine, ReadsCPythonsJsonFormat) {
  EXPECT_EQ(DecodeJobLine(R"({"cmd":"REGISTER","rtype":"shared_memory","base64_name":"L_8K"})"),
            Registers(Kind::kShm, "/\xff\n"));
}

TEST(JobLine, ReadsAnUnregisterAsItWasWritten) {
  const Identity identity{1, 2, 3, Identity::Scheme::kInode};
  for (const op::Unregister& done :
       {op::Unregister{{Kind::kShm, "/a:b\n"}}, op::Unregister{{Kind::kDir, "/tmp/j/\xff"}},
        op::Unregister{{Kind::kSem, "/s"}, identity}}) {
    std::string line = EncodeJobLine(done);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    line.pop_back();
    EXPECT_EQ(DecodeJobLine(line), WorkerChange(done));
  }
}

TEST(JobLine, SaysWhichTrackerHasBeenTold) {
  const op::Unregister done{{Kind::kShm, "/a"}};
  std::string told = EncodeJobLine(done, Inode{12, 34});
  std::string untold = EncodeJobLine(done);
  told.pop_back();
  untold.pop_back();
  EXPECT_EQ(DecodeJobLine(told), WorkerChange(done));
  EXPECT_TRUE(WasToldTo(told, {12, 34}));
  EXPECT_FALSE(WasToldTo(told, {2, 34}) || WasToldTo(told, {12, 3}));
  EXPECT_FALSE(WasToldTo(untold, {12, 34}));
}

TEST(JobLine, TakesOnlyAnUnregisterForASystemVObject) {
  EXPECT_TRUE(DecodeJobLine("UNREGISTER:5:sysv-shm"));
  EXPECT_FALSE(DecodeJobLine("REGISTER:5:sysv-shm"));
}

TEST(JobLine, CountsLokysObjects) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/tmp/j/:folder"), Registers(Kind::kDir, "/tmp/j", true));
  EXPECT_EQ(DecodeJobLine("REGISTER:/loky-1:semlock"), Registers(Kind::kSem, "/loky-1", true));
  EXPECT_EQ(DecodeJobLine("MAYBE_UNLINK:/tmp/j/a:file"),
            WorkerChange(op::CountDown{{Kind::kFile, "/tmp/j/a"}}));
}

TEST(JobLine, GivesNothingForAProbe) {
  EXPECT_FALSE(DecodeJobLine("PROBE:0:noop"));
  EXPECT_FALSE(DecodeJobLine(R"({"cmd":"PROBE","rtype":"noop","base64_name":""})"));
}

TEST(JobLine, WithNoTypeIsBilliardsAndSoAboutASemaphore) {
  const WorkerChange expected = op::Register{.object = {Kind::kSem, "/mp-a"}};
  EXPECT_EQ(DecodeJobLine("REGISTER:/mp-a"), expected);
}

TEST(JobLine, GivesNothingForALineThatMakesNoSense) {
  for (const char* line :
       {"", ":", "::", "REGISTER", "REGISTER:/a:shared_mem", "DANCE:/a:shared_memory",
        "REGISTER::shared_memory", "REGISTER:/a/../b:shared_memory", "REGISTER:relative:file", "{",
        R"({"cmd":"REGISTER","rtype":"shared_memory"})", R"({"cmd":1,"rtype":[],"base64_name":{}})",
        R"({"cmd":"REGISTER","rtype":"shared_memory","base64_name":"!!"})"}) {
    EXPECT_FALSE(DecodeJobLine(line)) << line;
  }
}

TEST(JobLine, GivesNothingForAnOverlongLine) {
  EXPECT_FALSE(DecodeJobLine(Concat("REGISTER:", std::string(9000, '/'), "a:shared_memory")));
}

}  // namespace
}  // namespace shmwarden
