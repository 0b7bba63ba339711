// Each object has one spelling, and so has each identity and job.
#include "common/kinds/kind_ops.h"

#include "common/base/text.h"
#include "schema/bounds.h"
#include "schema/model.h"
#include "tests/unit/checks.h"

namespace shmwarden {
namespace {

TEST(PosixName, GetsExactlyOneLeadingSlash) {
  for (const char* name : {"frames", "/frames", "///frames"}) {
    EXPECT_EQ(Must(NormalizeName(Kind::kShm, name)), "/frames");
    EXPECT_EQ(Must(NormalizeName(Kind::kSem, name)), "/frames");
  }
}

TEST(PosixName, CannotLeadOutOfItsDirectory) {
  for (const char* name : {"", "/", "/.", "/..", "../x", "/a/b", "/a/"}) {
    EXPECT_TRUE(FailedWith(NormalizeName(Kind::kShm, name), kBadName)) << name;
  }
}

TEST(PosixName, FitsAFileNameWithItsPrefix) {
  EXPECT_TRUE(Succeeded(NormalizeName(Kind::kShm, std::string(255, 'x'))));
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kShm, std::string(256, 'x')), kBadName, "255"));
  EXPECT_TRUE(Succeeded(NormalizeName(Kind::kSem, std::string(251, 'x'))));
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kSem, std::string(252, 'x')), kBadName, "251"));
}

TEST(PathName, LosesRepeatedSlashesAndDots) {
  EXPECT_EQ(Must(NormalizeName(Kind::kDir, "//tmp/./a//b/")), "/tmp/a/b");
  EXPECT_EQ(Must(NormalizeName(Kind::kDir, "/./")), "/");
}

TEST(PathName, KeepsDotDotWhichOnlyTheFileSystemCanResolve) {
  EXPECT_EQ(Must(NormalizeName(Kind::kFile, "/a/../b")), "/a/../b");
}

TEST(PathName, IsAbsoluteAndBounded) {
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kFile, "a.lock"), kBadName, "absolute"));
  const std::string longest = '/' + std::string(limits::kPathBytes - 1, 'x');
  EXPECT_TRUE(Succeeded(NormalizeName(Kind::kFile, longest)));
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kFile, longest + 'x'), kBadName, "over"));
}

TEST(SysvName, IsAHexKeyOrAnId) {
  for (const char* name : {"8080", "0x1f90", "0X1F90"}) {
    EXPECT_EQ(Must(NormalizeName(Kind::kSysvShm, name)), "0x00001f90");
  }
  EXPECT_EQ(Must(NormalizeName(Kind::kSysvSem, "-1")), "0xffffffff");
  EXPECT_EQ(Must(NormalizeName(Kind::kSysvSem, "id:017")), "id:17");
}

TEST(SysvName, IsNeverThePrivateKeyOrOutOfRange) {
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kSysvShm, "0"), kBadName, "IPC_PRIVATE"));
  for (const char* name : {"", "0x", "key", "0x100000000", "id:-1", "id:", "12 "}) {
    EXPECT_TRUE(FailedWith(NormalizeName(Kind::kSysvShm, name), kBadName)) << name;
  }
}

TEST(AnyName, NeedsAKindAndHasNoNulByte) {
  EXPECT_TRUE(FailedWith(NormalizeName(Kind::kNone, "/a"), kUnknownKind));
  for (const Kind kind : {Kind::kShm, Kind::kSem, Kind::kFile, Kind::kDir, Kind::kSysvShm}) {
    EXPECT_TRUE(FailedWith(NormalizeName(kind, Concat("/a", '\0', 'b')), kBadName, "NUL"));
  }
}

TEST(AnyName, MapsToItsPathAndBack) {
  const std::tuple<Kind, const char*, const char*> cases[]{
      {Kind::kShm, "/a", "/dev/shm/a"},
      {Kind::kSem, "/a", "/dev/shm/sem.a"},
      {Kind::kShm, "/sem.", "/dev/shm/sem."},
      {Kind::kFile, "/dev/shm/d/a", "/dev/shm/d/a"},
      {Kind::kFile, "/a", "/a"}};
  for (const auto& [kind, name, path] : cases) {
    EXPECT_EQ(OpsOf(kind).PathOf(name), path);
    EXPECT_EQ(NameOfPath(path).kind, kind) << path;
    EXPECT_EQ(NameOfPath(path).name, name);
  }
}

TEST(AnyName, HasTheKeyOfItsOtherSpellingsAndOfNothingElse) {
  EXPECT_EQ(KeyOf(Kind::kShm, "/a"), KeyOf(Kind::kFile, "/dev/shm/a"));
  EXPECT_EQ(KeyOf(Kind::kSem, "/a"), KeyOf(Kind::kFile, "/dev/shm/sem.a"));
  EXPECT_EQ(KeyOf(Kind::kSem, "/a"), KeyOf(Kind::kShm, "/sem.a"));
  EXPECT_EQ(KeyOf(Kind::kSem, "/sem.a"), KeyOf(Kind::kShm, "/sem.sem.a"));
  EXPECT_NE(KeyOf(Kind::kShm, "/a"), KeyOf(Kind::kSem, "/a"));
  EXPECT_NE(KeyOf(Kind::kShm, "/a"), KeyOf(Kind::kFile, "/a"));
  EXPECT_NE(KeyOf(Kind::kShm, "/a"), KeyOf(Kind::kFile, "/dev/shm/d/a"));
  EXPECT_NE(KeyOf(Kind::kSysvShm, "id:1"), KeyOf(Kind::kSysvSem, "id:1"));
}

TEST(AnyKind, IsFoundByItsWordAndNoneStandsInForAnUnknownOne) {
  for (const Kind kind : AllKinds()) EXPECT_EQ(Must(ParseKind(NameOf(kind))), kind);
  EXPECT_THROW(OpsOf(Kind::kNone), CheckFailure);
  EXPECT_THROW(OpsOf(static_cast<Kind>(AllKinds().size() + 1)), CheckFailure);
}

TEST(IdentityText, IsReadBackWholeOrNotAtAll) {
  const Identity identity{UINT64_MAX, 0, 0x1f, Identity::Scheme::kInode};
  EXPECT_EQ(ToText(identity), "2-ffffffffffffffff-0-1f");
  EXPECT_EQ(ParseIdentity(ToText(identity)), identity);
  for (const char* text : {"", "0-1-1-1", "5-1-1-1", "1-1-1", "1-1-1-100000000", "1-g-1-1"}) {
    EXPECT_FALSE(ParseIdentity(text)) << text;
  }
}

TEST(JobName, IsReadBackWholeOrNotAtAll) {
  EXPECT_EQ(JobText(MakeJobId(4312, 0xa01c2)), "4312-000a01c2");
  EXPECT_EQ(ParseJobId("4312-000a01c2"), MakeJobId(4312, 0xa01c2));
  for (const char* text : {"", "4312", "0-1", "-1-1", "1-100000000"}) {
    EXPECT_FALSE(ParseJobId(text)) << text;
  }
}

}  // namespace
}  // namespace shmwarden
