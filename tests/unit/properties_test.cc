// Properties of the codec and the journal. RapidCheck compiles slowly, so all its uses are here.
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include "common/base/text.h"
#include "common/kinds/sysv_kind.h"
#include "schema/bounds.h"
#include "schema/codec.h"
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

bool AnyTruth() { return Below(2) == 0; }
int32_t AnyPid() { return static_cast<int32_t>(1 + Below(INT32_MAX)); }
JobId AnyJob() { return MakeJobId(AnyPid(), AnyWord()); }
std::string AnyNote() { return std::string(Prefix(Printable(AnyBytes()), limits::kCommandBytes)); }

ObjectName AnyObject() {
  const Kind kind = AllKinds()[Below(AllKinds().size())];
  return {kind, AnyName(kind)};
}

Identity AnyIdentity(bool may_be_unknown) {
  if (may_be_unknown && Below(4) == 0) return {};
  return {AnyWord(), AnyWord(), static_cast<uint32_t>(AnyWord()),
          static_cast<Identity::Scheme>(1 + Below(3))};
}

// Gives a random value to each field that the struct has.
template <typename Op>
Op Any() {
  Op any;
  if constexpr (requires { any.object; }) any.object = AnyObject();
  if constexpr (requires { any.identity; })
    any.identity = AnyIdentity(!std::same_as<Op, op::Clean>);
  if constexpr (requires { any.lifetime; }) any.lifetime = static_cast<Lifetime>(Below(4));
  if constexpr (requires { any.terms; })
    any.terms = {static_cast<Lifetime>(Below(4)), AnyTruth(), AnyTruth(), AnyTruth()};
  if constexpr (requires { any.origin; }) any.origin = AnyNote();
  if constexpr (requires { any.not_before; }) any.not_before = At(Duration(AnyWord() >> 1));
  if constexpr (requires { any.to; }) any.to = AnyPid();
  if constexpr (requires { any.job; }) any.job = AnyJob();
  if constexpr (requires { any.page; }) any.page = {AnyWord() >> 1, AnyWord()};
  if constexpr (requires { any.if_idle; }) any.if_idle = AnyTruth();
  if constexpr (requires { any.since; })
    any.since = At(std::chrono::microseconds(Below(2'000'000'000'000'000)));
  if constexpr (requires { any.filter; }) {
    const ObjectName object = AnyTruth() ? AnyObject() : ObjectName();
    any.filter = {object.kind, AnyTruth() ? object.name : "", AnyJob(), AnyWord()};
  }
  if constexpr (std::same_as<Op, op::Register>) {
    any.made = AnyTruth();
    any.or_attach = AnyTruth();
    any.expected = AnyTruth();
  }
  if constexpr (std::same_as<Op, op::Join>)
    any = {AnyNote(), AnyJob(), AnyWord(), AnyWord(), AnyTruth(), AnyTruth()};
  if constexpr (requires { any.placement; })
    any.placement = Placement::FromStored(static_cast<uint32_t>(AnyWord()),
                                          AnyTruth() ? 0 : static_cast<uint32_t>(AnyWord()));
  if constexpr (requires { any.succeeded; }) any = {AnyTruth(), AnyTruth()};
  if constexpr (requires { any.brief; }) any.brief = AnyTruth();
  if constexpr (requires { any.for_node; }) {
    any.spares_kept = AnyTruth();
    if (AnyTruth()) any.for_node = {AnyPid(), AnyNote(), {7, 0}};
  }
  return any;
}

template <typename... Ops>
std::variant<Ops...> AnyOf(const std::variant<Ops...>& /*type*/) {
  const std::array<std::variant<Ops...> (*)(), sizeof...(Ops)> makers{
      []() -> std::variant<Ops...> { return Any<Ops>(); }...};
  return makers.at(Below(makers.size()))();
}

Request AnyRequest() {
  const std::string id = AnyTruth() ? "" : std::to_string(AnyWord());
  if (Below(10) == 0) return {Any<op::Transfer>(), 0, id};
  if (AnyTruth()) return {AnyOf(Query()), 0, id};
  return {AnyOf(Change()), AnyPid(), id};
}

constexpr size_t kCapacity = 8192;

// Up to 12 records, which is fewer than fill the ring.
std::vector<Change> AnyChanges() {
  std::vector<Change> changes(1 + Below(12));
  for (Change& change : changes) change = AnyOf(Change());
  return changes;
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
  const std::vector<Change> changes = AnyChanges();
  TestRing ring(kCapacity, start);
  for (const Change& change : changes) ring.Append(change);
  RC_ASSERT(ring.ReadFrom(start) == changes);
}

RC_GTEST_PROP(JournalProperty, ADamagedByteCostsOnlyItsOwnRecord, ()) {
  const uint64_t start = AnyPosition();
  std::vector<Change> changes = AnyChanges();
  TestRing ring(kCapacity, start);
  std::vector<uint64_t> bounds;
  for (const Change& change : changes) bounds.push_back(ring.Append(change));
  bounds.push_back(ring.head);

  const size_t victim = Below(changes.size());
  const uint64_t at = bounds[victim] + Below(bounds[victim + 1] - bounds[victim]);
  ring.memory[at % kCapacity] ^= static_cast<char>(1 + Below(255));
  changes.erase(changes.begin() + static_cast<ptrdiff_t>(victim));
  RC_ASSERT(ring.ReadFrom(start) == changes);
}

RC_GTEST_PROP(JournalProperty, AHeadAtAnyByteYieldsTheRecordsThatAreWhole, ()) {
  const uint64_t start = AnyPosition();
  const uint64_t cut = start + Below(2048);
  TestRing ring(kCapacity, start);
  std::vector<Change> whole;
  for (const Change& change : AnyChanges()) {
    ring.Append(change);
    if (ring.head <= cut) whole.push_back(change);
  }
  ring.head = cut;
  RC_ASSERT(ring.ReadFrom(start) == whole);
}

}  // namespace
}  // namespace shmwarden
