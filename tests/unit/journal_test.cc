// What is whole in a journal is used, and nothing else is.
#include <gtest/gtest.h>

#include <cstring>

#include "common/base/text.h"
#include "schema/bounds.h"
#include "tests/unit/test_ring.h"

namespace shmwarden {
namespace {

using Messages = std::vector<Change>;

const op::Register kA{{Kind::kShm, "/a"}};
const op::Register kB{{Kind::kShm, "/b"}};
const op::Register kC{{Kind::kShm, "/c"}};
constexpr size_t kShortRecord = 56;

std::string Encoded(const Change& message, SteadyTime time = {}, uint64_t position = 0) {
  journal::Buffer buffer;
  return {buffer.data(), journal::Encode(message, time, position, buffer)};
}

TEST(JournalRecord, CarriesEveryFieldAtTheirLongest) {
  const Change message = op::Register{{Kind::kFile, '/' + std::string(limits::kPathBytes - 1, 'n')},
                                      {1, 2, 3, Identity::Scheme::kInode},
                                      {Lifetime::kLastUser, true, true, true},
                                      true,
                                      true,
                                      true,
                                      At(4ns),
                                      std::string(limits::kOriginBytes, 'o')};
  const std::string bytes = Encoded(message, SteadyTime(99ns), 64);
  const journal::Record record = journal::Decode(bytes, 64).value();
  EXPECT_EQ(record.change, message);
  EXPECT_EQ(record.time, SteadyTime(99ns));
  EXPECT_EQ(record.bytes, bytes.size());
}

TEST(JournalRecord, IsTheSameWhenItIsWrittenTheBriefWay) {
  const ObjectName object{Kind::kSem, "/brief"};
  const Identity identity{1, 2, 3, Identity::Scheme::kHandle};
  const Terms terms{Lifetime::kJob, true, true};
  const SteadyTime time(99ns);
  std::string out(journal::BytesOfBrief(object.name), '?');
  for (const bool made : {false, true}) {
    journal::EncodeRegister({object.kind, object.name, identity, terms}, made, time, 64,
                            out.data());
    EXPECT_EQ(out, Encoded(op::Register{object, identity, terms, made, !made}, time, 64));
  }
  journal::EncodeRemoved({object.kind, object.name, identity}, time, 64, out.data());
  EXPECT_EQ(journal::Decode(out, 64).value().change, Change(op::Detach{object, identity, true}));

  journal::Buffer slot;
  const size_t length =
      journal::EncodeIntent({object.kind, object.name, {}, terms}, At(4ns), slot.data());
  EXPECT_EQ(journal::DecodeIntent({slot.data(), length}), (op::Intend{object, {}, terms, At(4ns)}));
}

TEST(JournalRecord, TellsAnExitFromAFork) {
  for (const bool leaving : {false, true}) {
    const Change share = op::ShareAll{leaving};
    EXPECT_EQ(journal::Decode(Encoded(share), 0).value().change, share);
  }
}

TEST(JournalRecord, IsRefusedWhenTornAtAnyByte) {
  const std::string bytes = Encoded(kA);
  ASSERT_EQ(bytes.size(), kShortRecord);
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_FALSE(journal::Decode(bytes.substr(0, length), 0)) << length;
  }
}

TEST(JournalRecord, IsRefusedWhenAnyBitIsFlipped) {
  for (size_t bit = 0; bit < kShortRecord * 8; ++bit) {
    std::string bytes = Encoded(kA);
    bytes.at(bit / 8) ^= static_cast<char>(1 << bit % 8);
    EXPECT_FALSE(journal::Decode(bytes, 0)) << bit;
  }
}

TEST(JournalRecord, IsRefusedWhenItMakesNoSenseThoughItsChecksumHolds) {
  const std::vector<Change> senseless{op::Register{{Kind::kShm, "/../x"}},
                                      op::Register{{Kind::kShm, "a"}},
                                      op::Register{{Kind::kNone, "/a"}},
                                      op::Register{{Kind{99}, "/a"}},
                                      op::Register{.object = kA.object, .terms = {Lifetime{4}}},
                                      op::Register{kA.object, {.scheme = Identity::Scheme{5}}}};
  for (const Change& change : senseless)
    EXPECT_FALSE(journal::Decode(Encoded(change), 0)) << &change - senseless.data();

  // No struct can hold these, so the record's own bytes are changed.
  constexpr size_t kOpAt = 37;
  constexpr size_t kRoleAt = 39;
  const auto with_byte = [](size_t at, char value) {
    std::string bytes = Encoded(kA);
    bytes.at(at) = value;
    const auto checksum = static_cast<uint32_t>(Hash(bytes.substr(sizeof(uint32_t))));
    std::memcpy(bytes.data(), &checksum, sizeof checksum);
    return journal::Decode(bytes, 0);
  };
  EXPECT_EQ(with_byte(kRoleAt, 1).value().change, Change(op::Attach{kA.object}));
  EXPECT_FALSE(with_byte(kRoleAt, 3));
  EXPECT_EQ(with_byte(kOpAt, 5).value().change, Change(op::Forget{kA.object}));
  for (const char op : {0, 9, 74}) EXPECT_FALSE(with_byte(kOpAt, op)) << int{op};
}

TEST(JournalRecord, ThatWouldOverrunItsBufferFailsACheck) {
  EXPECT_THROW(Encoded(op::Forget{{Kind::kFile, std::string(limits::kPathBytes + 1, '/')}}),
               CheckFailure);
}

TEST(JournalRing, ReadsARecordThatWrapsAtAnyOffset) {
  for (uint64_t start = 0; start < 256; start += journal::kRecordAlignment) {
    TestRing ring(256, start);
    for (const op::Register& message : {kA, kB, kC}) ring.Append(message);
    EXPECT_EQ(ring.ReadFrom(start), (Messages{kA, kB, kC})) << start;
  }
}

TEST(JournalRing, NeverTakesAnEarlierLapForANewOne) {
  TestRing ring(2 * kShortRecord);
  ring.Append(kA);
  ring.Append(kB);
  const uint64_t lap = ring.Append(kC);
  ring.head += kShortRecord;
  EXPECT_EQ(ring.ReadFrom(lap), Messages{kC});
}

TEST(JournalRing, ReadsNothingPastTheHead) {
  TestRing ring(256);
  ring.Append(kA);
  ring.Append(kB);
  ring.head -= journal::kRecordAlignment;
  EXPECT_EQ(ring.ReadFrom(0), Messages{kA});
}

TEST(JournalRing, SkipsACorruptRecordAndReadsOn) {
  TestRing ring(256);
  ring.Append(kA);
  const uint64_t damaged = ring.Append(kB);
  ring.Append(kC);
  std::fill_n(&ring.memory.at(damaged), 16, '\xff');
  EXPECT_EQ(ring.ReadFrom(0), (Messages{kA, kC}));
}

TEST(JournalRing, MovesToTheEndWhenAllIsDamage) {
  std::vector<char> memory(256, 'x');
  uint64_t position = 0;
  EXPECT_FALSE((journal::Ring{memory, memory.size()}.Read(position, 200)));
  EXPECT_EQ(position, 200U);
}

TEST(JournalRing, ReadsWhatIsLeftOfAFileThatWasCut) {
  TestRing ring(256, 160);
  for (const op::Register& message : {kA, kB, kC}) ring.Append(message);
  ring.memory = {ring.memory.begin(), ring.memory.begin() + 200};
  EXPECT_EQ(ring.ReadFrom(160), Messages{kC});
  ring.memory.clear();
  EXPECT_EQ(ring.ReadFrom(160), Messages{});
}

TEST(JournalFileName, IsReadBackWholeOrNotAtAll) {
  EXPECT_EQ(journal::ToText({{4312, 99}, 0xbeef, 2}), "4312-99-beef-2");
  EXPECT_EQ(journal::ToText(journal::ParseFileName("4312-99-beef-2").value()), "4312-99-beef-2");
  for (const char* text : {"", "1-2-3", "0-2-3-4", "1-2-3-4.tmp", "1-2-3-4-5"}) {
    EXPECT_FALSE(journal::ParseFileName(text)) << text;
  }
}

}  // namespace
}  // namespace shmwarden
