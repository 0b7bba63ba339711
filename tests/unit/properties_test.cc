// Properties of the codec and the journal. RapidCheck compiles slowly, so all its uses are here.
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include "common/base/text.h"
#include "common/kinds/sysv_kind.h"
#include "schema/bounds.h"
#include "schema/codec.h"
#include "schema/vocabulary.h"
#include "tests/unit/test_ring.h"

namespace shmwarden {
namespace {

// Evenly from 0 up to, and without, `bound`.
uint64_t Below(uint64_t bound) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint64_t>(0, bound));
}
uint64_t AnyWord() { return *rc::gen::arbitrary<uint64_t>(); }
std::string AnyBytes() { return *rc::gen::arbitrary<std::string>(); }

std::string AnyName(Kind kind) {
  if (OpsOf(kind).traits.can_be_nameless) {
    const auto number = static_cast<int32_t>(1 + Below(INT32_MAX));
    return Below(2) == 0 ? SysvIdName(number) : SysvKeyName(-number);
  }
  std::string leaf = AnyBytes().substr(0, 200);
  std::erase_if(leaf, [](char letter) { return letter == '/' || letter == '\0'; });
  return Concat(OpsOf(kind).traits.named_by_path ? "/tmp/x" : "/x", leaf);
}

Message AnyMessage(Op op) {
  const auto kind = AllKinds()[Below(AllKinds().size())];
  Message message{.op = op,
                  .kind = kind,
                  .role = static_cast<Role>(op == Op::kRegister ? Below(2) : 0),
                  .lifetime = static_cast<Lifetime>(Below(4)),
                  .flags = static_cast<uint16_t>(Below(1U << kFlags.size())),
                  .name = AnyName(kind),
                  .note = std::string(Prefix(Printable(AnyBytes()), limits::kCommandBytes))};
  if (const auto scheme = static_cast<Identity::Scheme>(Below(4));
      scheme != Identity::Scheme::kNone) {
    message.identity = {AnyWord(), AnyWord(), static_cast<uint32_t>(AnyWord()), scheme};
  }
  if (op == Op::kReap || Below(2) == 0) {
    message.not_before = At(Duration(AnyWord() >> 1));
    message.job = MakeJobId(static_cast<int32_t>(1 + Below(INT32_MAX)), AnyWord());
    message.image = AnyWord();
    message.run = AnyWord();
  }
  return message;
}

Request AnyRequest() {
  return {.id = Below(2) == 0 ? "" : std::to_string(AnyWord()),
          .message = AnyMessage(kOps.at(Below(kOps.size())).op),
          .pid = static_cast<int32_t>(1 + Below(INT32_MAX)),
          .after = AnyWord() >> 1,
          .limit = AnyWord(),
          .since = At(std::chrono::microseconds(Below(2'000'000'000'000'000))),
          .if_idle = Below(2) == 0};
}

constexpr size_t kCapacity = 8192;

// Up to 12 records, which is fewer than fill the ring.
std::vector<Message> AnyChanges() {
  std::vector<Message> messages(1 + Below(12));
  for (Message& message : messages) {
    message = AnyMessage(static_cast<Op>(1 + Below(static_cast<uint64_t>(Op::kAdopt))));
  }
  return messages;
}

uint64_t AnyPosition() { return Below(uint64_t{1} << 40) * journal::kRecordAlignment; }

RC_GTEST_PROP(CodecProperty, AnyRequestIsOneLineOfUtf8AndIsReadBack, ()) {
  const Request request = AnyRequest();
  const std::string line = EncodeRequest(request);
  RC_LOG() << line;
  RC_ASSERT(IsUtf8(line));
  RC_ASSERT(line.find('\n') == line.size() - 1);
  Request read;
  RC_ASSERT(DecodeRequest(line, read).ok());
  RC_ASSERT(read == request);
}

RC_GTEST_PROP(CodecProperty, ARequestCutShortIsRefusedInAReplyThatCanBeRead, ()) {
  const std::string line = EncodeRequest(AnyRequest());
  Request read;
  const Status status = DecodeRequest(line.substr(0, Below(line.size() - 1)), read);
  RC_ASSERT_FALSE(status.ok());
  const Result<Reply> reply = DecodeReply(EncodeFailure(read.id, status.error()));
  RC_ASSERT_FALSE(reply.ok());
  RC_ASSERT(reply.error().code == kBadJson);
  RC_ASSERT(reply.error().message == status.error().message);
}

RC_GTEST_PROP(CodecProperty, AnyBytesSurviveBase64, (const std::string& bytes)) {
  RC_ASSERT(DecodeBase64(EncodeBase64(bytes)).value() == bytes);
}

RC_GTEST_PROP(CodecProperty, ANormalizedNameStaysAsItIs, (const std::string& tail)) {
  const auto kind = static_cast<Kind>(1 + Below(static_cast<uint64_t>(Kind::kDir)));
  const Result<std::string> once = NormalizeName(kind, "//" + tail);
  RC_PRE(once.ok());
  const Result<std::string> twice = NormalizeName(kind, *once);
  RC_ASSERT(twice.ok());
  RC_ASSERT(*twice == *once);
}

RC_GTEST_PROP(JournalProperty, RecordsAreReadBackInOrderFromAnyPosition, ()) {
  const uint64_t start = AnyPosition();
  const std::vector<Message> messages = AnyChanges();
  TestRing ring(kCapacity, start);
  for (const Message& message : messages) ring.Append(message);
  RC_ASSERT(ring.ReadFrom(start) == messages);
}

RC_GTEST_PROP(JournalProperty, ADamagedByteCostsOnlyItsOwnRecord, ()) {
  const uint64_t start = AnyPosition();
  std::vector<Message> messages = AnyChanges();
  TestRing ring(kCapacity, start);
  std::vector<uint64_t> bounds;
  for (const Message& message : messages) bounds.push_back(ring.Append(message));
  bounds.push_back(ring.head);

  const size_t victim = Below(messages.size());
  const uint64_t at = bounds[victim] + Below(bounds[victim + 1] - bounds[victim]);
  ring.memory[at % kCapacity] ^= static_cast<char>(1 + Below(255));
  messages.erase(messages.begin() + static_cast<ptrdiff_t>(victim));
  RC_ASSERT(ring.ReadFrom(start) == messages);
}

RC_GTEST_PROP(JournalProperty, AHeadAtAnyByteYieldsTheRecordsThatAreWhole, ()) {
  const uint64_t start = AnyPosition();
  const uint64_t cut = start + Below(2048);
  TestRing ring(kCapacity, start);
  std::vector<Message> whole;
  for (const Message& message : AnyChanges()) {
    ring.Append(message);
    if (ring.head <= cut) whole.push_back(message);
  }
  ring.head = cut;
  RC_ASSERT(ring.ReadFrom(start) == whole);
}

}  // namespace
}  // namespace shmwarden
