// CPython's and loky's wire formats.
#include "schema/job_line.h"

#include <gtest/gtest.h>

#include "common/base/text.h"

namespace shmwarden {
namespace {

Message Expected(Op op, Kind kind, const char* name, uint16_t flags = 0) {
  return {.op = op, .kind = kind, .flags = flags, .name = name};
}

TEST(JobLine, ReadsCPythonsColonFormat) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/psm_1:shared_memory"),
            Expected(Op::kRegister, Kind::kShm, "/psm_1"));
  EXPECT_EQ(DecodeJobLine("UNREGISTER:mp-x:semaphore"),
            Expected(Op::kUnregister, Kind::kSem, "/mp-x"));
}

TEST(JobLine, AllowsColonsInAName) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/a:b::shared_memory"),
            Expected(Op::kRegister, Kind::kShm, "/a:b:"));
}

TEST(JobLine, ReadsCPythonsJsonFormat) {
  EXPECT_EQ(DecodeJobLine(R"({"cmd":"REGISTER","rtype":"shared_memory","base64_name":"L_8K"})"),
            Expected(Op::kRegister, Kind::kShm, "/\xff\n"));
}

TEST(JobLine, CountsLokysObjects) {
  EXPECT_EQ(DecodeJobLine("REGISTER:/tmp/j/:folder"),
            Expected(Op::kRegister, Kind::kDir, "/tmp/j", kCounted));
  EXPECT_EQ(DecodeJobLine("REGISTER:/loky-1:semlock"),
            Expected(Op::kRegister, Kind::kSem, "/loky-1", kCounted));
  EXPECT_EQ(DecodeJobLine("MAYBE_UNLINK:/tmp/j/a:file"),
            Expected(Op::kCountDown, Kind::kFile, "/tmp/j/a", kCounted));
}

TEST(JobLine, GivesNothingForAProbe) {
  EXPECT_FALSE(DecodeJobLine("PROBE:0:noop"));
  EXPECT_FALSE(DecodeJobLine(R"({"cmd":"PROBE","rtype":"noop","base64_name":""})"));
}

TEST(JobLine, GivesNothingForALineThatMakesNoSense) {
  for (const char* line :
       {"", ":", "::", "REGISTER:/a", "REGISTER:/a:shared_mem", "DANCE:/a:shared_memory",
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
