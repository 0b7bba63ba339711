// What is whole in a journal is used, and nothing else is.
#include <gtest/gtest.h>

#include "schema/bounds.h"
#include "tests/unit/test_ring.h"

namespace shmwarden {
namespace {

using Messages = std::vector<Message>;

Message Named(const char* name) { return {.op = Op::kRegister, .kind = Kind::kShm, .name = name}; }

const Message kA = Named("/a");
const Message kB = Named("/b");
const Message kC = Named("/c");
constexpr size_t kShortRecord = 56;

std::string Encoded(const Message& message, SteadyTime time = {}, uint64_t position = 0) {
  journal::Buffer buffer;
  return {buffer.data(), journal::Encode(message, time, position, buffer)};
}

TEST(JournalRecord, CarriesEveryFieldAtTheirLongest) {
  const Message message{Op::kRegister,
                        Kind::kFile,
                        Role::kAttacher,
                        Lifetime::kLastUser,
                        kMade | kKillOrphans,
                        {1, 2, 3, Identity::Scheme::kInode},
                        '/' + std::string(limits::kPathBytes - 1, 'n'),
                        std::string(limits::kOriginBytes, 'o'),
                        At(4ns),
                        5,
                        6,
                        7};
  const std::string bytes = Encoded(message, SteadyTime(99ns), 64);
  const journal::Record record = journal::Decode(bytes, 64).value();
  EXPECT_EQ(record.message, message);
  EXPECT_EQ(record.time, SteadyTime(99ns));
  EXPECT_EQ(record.bytes, bytes.size());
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
  const auto with = [](auto Message::*field, auto value) {
    Message message = kA;
    message.*field = value;
    return message;
  };
  int index = 0;
  for (const Message& message :
       {with(&Message::name, "/../x"), with(&Message::name, "a"), with(&Message::op, Op::kStop),
        with(&Message::op, Op::kTransfer), with(&Message::kind, Kind::kNone),
        with(&Message::kind, Kind{99}), with(&Message::role, Role{2}),
        with(&Message::lifetime, Lifetime{4}),
        with(&Message::identity, Identity{.scheme = Identity::Scheme{4}})}) {
    EXPECT_FALSE(journal::Decode(Encoded(message), 0)) << index;
    ++index;
  }
}

TEST(JournalRing, ReadsARecordThatWrapsAtAnyOffset) {
  for (uint64_t start = 0; start < 256; start += journal::kRecordAlignment) {
    TestRing ring(256, start);
    for (const Message& message : {kA, kB, kC}) ring.Append(message);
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
  for (const Message& message : {kA, kB, kC}) ring.Append(message);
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
