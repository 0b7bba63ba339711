#include "schema/journal_format.h"

#include <algorithm>
#include <cstring>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "schema/bounds.h"
#include "schema/stored_flags.h"

namespace shmwarden::journal {
namespace {

// Some stand for two changes, which a kind, the role or a flag tells apart.
enum class StoredOp : uint8_t {
  kJoin = 1,
  kIntend,
  kRegister,
  kUnregister,
  kForget,
  kShare,
  kCountDown,
  kAdopt
};

// A record is Fixed, then Rare if `has_rare`, the name, the note, and zeros up to the alignment.
struct Fixed {
  uint32_t checksum;
  uint16_t bytes;
  uint16_t flags;
  int64_t time;
  uint64_t identity_high;
  uint64_t identity_low;
  uint32_t identity_extra;
  Identity::Scheme scheme;
  StoredOp op;
  Kind kind;
  Role role;
  Lifetime lifetime;
  uint8_t has_rare;
  uint16_t name_bytes;
  uint16_t note_bytes;
  uint16_t ruling;  // Release 0.1 writes 0.
};

struct Rare {
  int64_t not_before;
  JobId job;
  uint64_t image;
  uint64_t run;
  bool operator==(const Rare&) const = default;
};

static_assert(sizeof(Fixed) == kFixedBytes && sizeof(Rare) == 32);
static_assert(sizeof(Fixed) + sizeof(Rare) + limits::kPathBytes + limits::kOriginBytes <=
              kLongestRecord);

size_t Length(const Fixed& fixed) {
  const size_t used =
      sizeof fixed + (fixed.has_rare != 0 ? sizeof(Rare) : 0) + fixed.name_bytes + fixed.note_bytes;
  return (used + kRecordAlignment - 1) / kRecordAlignment * kRecordAlignment;
}

uint32_t Checksum(std::string_view record, uint64_t position) {
  return static_cast<uint32_t>(Hash(record.substr(sizeof(Fixed::checksum)), position));
}

// A change as a record lays it out. The texts are views of the change's own, or of the record's.
struct Flat {
  StoredOp op;
  Kind kind = Kind::kNone;
  std::string_view name;
  Identity identity;
  Role role = Role::kCreator;
  Lifetime lifetime = Lifetime::kDefault;
  uint16_t flags = 0;
  std::string_view note;  // A join's command, or else the origin.
  Rare rare = {};
  uint16_t ruling = 0;
};

Flat About(StoredOp op, const ObjectName& object, const Identity& identity = {},
           const Terms& terms = {}, std::string_view origin = "") {
  return {op,
          object.kind,
          object.name,
          identity,
          Role::kCreator,
          terms.lifetime,
          stored::FlagsOf(terms),
          origin};
}

// A join has no identity, and release 0.1 does not look at its room.
Flat Flatten(const op::Join& join) {
  return {.op = StoredOp::kJoin,
          .identity = {.high = join.placement.slurm_job, .extra = join.placement.stored_rank()},
          .flags = static_cast<uint16_t>(stored::Bit(join.whole_tree, stored::kWholeTree) |
                                         stored::Bit(join.kill_orphans, stored::kKillOrphans)),
          .note = join.command,
          .rare = {.job = join.job, .image = join.image, .run = join.run}};
}

Flat Flatten(const op::Intend& intend) {
  Flat flat = About(StoredOp::kIntend, intend.object, intend.identity, intend.terms, intend.origin);
  flat.flags |= stored::kMade;
  flat.rare.not_before = Nanoseconds(intend.not_before);
  return flat;
}

Flat Flatten(const op::Register& claim) {
  Flat flat = About(StoredOp::kRegister, claim.object, claim.identity, claim.terms, claim.origin);
  flat.flags |= stored::Bit(claim.made, stored::kMade) |
                stored::Bit(claim.or_attach, stored::kOrAttach) |
                stored::Bit(claim.expected, stored::kExpected);
  flat.role = RoleOf(claim);
  flat.ruling = stored::BitsOf(claim.terms.ruling);
  flat.rare = {.not_before = Nanoseconds(claim.not_before), .job = claim.run};
  return flat;
}

Flat Flatten(const op::Attach& attach) {
  Flat flat = About(StoredOp::kRegister, attach.object, attach.identity, {}, attach.origin);
  flat.role = Role::kAttacher;
  return flat;
}

Flat Flatten(const op::Adopt& adopt) {
  return About(StoredOp::kAdopt, adopt.object, adopt.identity, adopt.terms, adopt.origin);
}

Flat Flatten(const op::Unregister& unregister) {
  Flat flat = About(StoredOp::kUnregister, unregister.object, unregister.identity);
  flat.rare.job = unregister.reclaim_with;
  return flat;
}

Flat Flatten(const op::Detach& detach) {
  Flat flat = About(StoredOp::kUnregister, detach.object, detach.identity);
  flat.flags = stored::kHoldOnly | stored::Bit(detach.removed, stored::kRemoved);
  return flat;
}

Flat Flatten(const op::CancelIntent& /*cancel*/) { return {StoredOp::kIntend}; }
Flat Flatten(const op::Forget& forget) { return About(StoredOp::kForget, forget.object); }
Flat Flatten(const op::Share& share) { return About(StoredOp::kShare, share.object); }
Flat Flatten(const op::ShareAll& share) {
  return {.op = StoredOp::kShare,
          .flags = static_cast<uint16_t>(stored::Bit(share.leaving, stored::kLeft) |
                                         stored::Bit(share.succeeded, stored::kSucceeded))};
}
Flat Flatten(const op::CountDown& down) { return About(StoredOp::kCountDown, down.object); }

std::optional<Change> UnflattenNameless(const Flat& flat) {
  if (flat.op == StoredOp::kIntend) return op::CancelIntent{};
  if (flat.op == StoredOp::kShare)
    return op::ShareAll{stored::Has(flat.flags, stored::kLeft),
                        stored::Has(flat.flags, stored::kSucceeded)};
  if (flat.op != StoredOp::kJoin) return std::nullopt;
  return op::Join{
      std::string(flat.note),
      flat.rare.job,
      flat.rare.image,
      flat.rare.run,
      stored::Has(flat.flags, stored::kWholeTree),
      stored::Has(flat.flags, stored::kKillOrphans),
      Placement::FromStored(static_cast<uint32_t>(flat.identity.high), flat.identity.extra)};
}

// Names reach the file system, so a record is held to the same rules as a request.
std::optional<Change> Unflatten(const Flat& flat) {
  if (flat.role > Role::kRuled || flat.lifetime > Lifetime::kLastUser ||
      flat.identity.scheme > Identity::Scheme::kLast) {
    return std::nullopt;
  }
  if (flat.kind == Kind::kNone) return UnflattenNameless(flat);
  if (!IsNormalized(flat.kind, flat.name)) return std::nullopt;

  ObjectName object{flat.kind, std::string(flat.name)};
  std::string origin(flat.note);
  Terms terms = stored::TermsOf(flat.lifetime, flat.flags);
  const SystemTime not_before{Duration(flat.rare.not_before)};
  const auto has = [&](stored::Flag flag) { return stored::Has(flat.flags, flag); };
  switch (flat.op) {
    case StoredOp::kIntend:
      return op::Intend{std::move(object), flat.identity, terms, not_before, std::move(origin)};
    case StoredOp::kRegister:
      if (flat.role == Role::kAttacher)
        return op::Attach{std::move(object), flat.identity, std::move(origin)};
      terms.ruling = stored::RulingOf(flat.ruling);
      return op::Register{std::move(object),  flat.identity,          terms,
                          has(stored::kMade), has(stored::kOrAttach), has(stored::kExpected),
                          not_before,         std::move(origin),      flat.rare.job};
    case StoredOp::kAdopt:
      return op::Adopt{std::move(object), flat.identity, terms, std::move(origin)};
    case StoredOp::kUnregister:
      if (has(stored::kHoldOnly))
        return op::Detach{std::move(object), flat.identity, has(stored::kRemoved)};
      return op::Unregister{std::move(object), flat.identity, flat.rare.job};
    case StoredOp::kForget:
      return op::Forget{std::move(object)};
    case StoredOp::kShare:
      return op::Share{std::move(object)};
    case StoredOp::kCountDown:
      return op::CountDown{std::move(object)};
    case StoredOp::kJoin:
      break;
  }
  return std::nullopt;
}

size_t EncodeFlat(const Flat& flat, SteadyTime time, uint64_t position, char* out) {
  SHMWARDEN_CHECK(flat.name.size() <= limits::kPathBytes);
  SHMWARDEN_CHECK(flat.note.size() <= limits::kOriginBytes);
  Fixed fixed{.flags = flat.flags,
              .time = Nanoseconds(time),
              .identity_high = flat.identity.high,
              .identity_low = flat.identity.low,
              .identity_extra = flat.identity.extra,
              .scheme = flat.identity.scheme,
              .op = flat.op,
              .kind = flat.kind,
              .role = flat.role,
              .lifetime = flat.lifetime,
              .has_rare = static_cast<uint8_t>(flat.rare != Rare{}),
              .name_bytes = static_cast<uint16_t>(flat.name.size()),
              .note_bytes = static_cast<uint16_t>(flat.note.size()),
              .ruling = flat.ruling};
  fixed.bytes = static_cast<uint16_t>(Length(fixed));

  char* next = std::copy_n(reinterpret_cast<const char*>(&fixed), sizeof fixed, out);
  if (fixed.has_rare != 0) {
    next = std::copy_n(reinterpret_cast<const char*>(&flat.rare), sizeof flat.rare, next);
  }
  next = std::ranges::copy(flat.name, next).out;
  next = std::ranges::copy(flat.note, next).out;
  std::fill(next, out + fixed.bytes, '\0');
  const uint32_t checksum = Checksum({out, fixed.bytes}, position);
  std::memcpy(out, &checksum, sizeof checksum);
  return fixed.bytes;
}

Flat FlatOf(StoredOp op, const Brief& brief, uint16_t flags) {
  return {op,
          brief.kind,
          brief.name,
          brief.identity,
          Role::kCreator,
          brief.terms.lifetime,
          static_cast<uint16_t>(stored::FlagsOf(brief.terms) | flags)};
}

}  // namespace

std::string ToText(const FileName& name) {
  return Concat(name.process.pid, '-', name.process.start, '-', Hex(name.image), '-',
                name.sequence);
}

std::optional<FileName> ParseFileName(std::string_view text) {
  const auto parts = Split(text, '-');
  if (parts.size() != 4) return std::nullopt;
  const auto pid = ParseNumber<int32_t>(parts[0]);
  const auto start = ParseNumber<uint64_t>(parts[1]);
  const auto image = ParseNumber<uint64_t>(parts[2], 16);
  const auto sequence = ParseNumber<uint32_t>(parts[3]);
  if (!pid || *pid <= 0 || !start || !image || !sequence) return std::nullopt;
  return FileName{{*pid, *start}, *image, *sequence};
}

size_t Encode(const Change& change, SteadyTime time, uint64_t position, Buffer& out) {
  return EncodeFlat(std::visit([](const auto& one) { return Flatten(one); }, change), time,
                    position, out.data());
}

size_t EncodeIntent(const op::Intend& intent, Buffer& out) {
  return EncodeFlat(Flatten(intent), {}, 0, out.data());
}

size_t EncodeIntent(const Brief& brief, SystemTime not_before, char* out) {
  Flat flat = FlatOf(StoredOp::kIntend, brief, stored::kMade);
  flat.rare.not_before = Nanoseconds(not_before);
  return EncodeFlat(flat, {}, 0, out);
}

void EncodeRegister(const Brief& brief, bool made, SteadyTime time, uint64_t position, char* out) {
  EncodeFlat(FlatOf(StoredOp::kRegister, brief, made ? stored::kMade : stored::kOrAttach), time,
             position, out);
}

void EncodeRemoved(const Brief& brief, SteadyTime time, uint64_t position, char* out) {
  EncodeFlat(FlatOf(StoredOp::kUnregister, brief, stored::kHoldOnly | stored::kRemoved), time,
             position, out);
}

std::optional<op::Intend> DecodeIntent(std::string_view bytes) {
  const std::optional<Record> record = Decode(bytes, 0);
  const auto* intent = record ? std::get_if<op::Intend>(&record->change) : nullptr;
  return intent != nullptr ? std::optional(*intent) : std::nullopt;
}

std::optional<Record> Decode(std::string_view bytes, uint64_t position) {
  Fixed fixed{};
  if (bytes.size() < sizeof fixed) return std::nullopt;
  std::memcpy(&fixed, bytes.data(), sizeof fixed);
  if (fixed.bytes != Length(fixed) || fixed.bytes > std::min(bytes.size(), kLongestRecord) ||
      fixed.note_bytes > limits::kOriginBytes ||
      fixed.checksum != Checksum(bytes.substr(0, fixed.bytes), position)) {
    return std::nullopt;
  }
  bytes.remove_prefix(sizeof fixed);
  Rare rare{};
  if (fixed.has_rare != 0) {
    std::memcpy(&rare, bytes.data(), sizeof rare);
    bytes.remove_prefix(sizeof rare);
  }
  std::optional<Change> change = Unflatten(
      {.op = fixed.op,
       .kind = fixed.kind,
       .name = bytes.substr(0, fixed.name_bytes),
       .identity = {fixed.identity_high, fixed.identity_low, fixed.identity_extra, fixed.scheme},
       .role = fixed.role,
       .lifetime = fixed.lifetime,
       .flags = fixed.flags,
       .note = bytes.substr(fixed.name_bytes, fixed.note_bytes),
       .rare = rare,
       .ruling = fixed.ruling});
  if (!change) return std::nullopt;
  return Record{SteadyTime(Duration(fixed.time)), fixed.bytes, std::move(*change)};
}

void Ring::Write(uint64_t position, std::string_view bytes) const {
  const size_t offset = position % capacity;
  const size_t before_wrap = std::min(bytes.size(), capacity - offset);
  std::ranges::copy(bytes.substr(0, before_wrap), memory.data() + offset);
  std::ranges::copy(bytes.substr(before_wrap), memory.data());
}

std::optional<Record> Ring::Read(uint64_t& position, uint64_t end) const {
  for (; position < end && end - position >= sizeof(Fixed); position += kRecordAlignment) {
    const size_t offset = position % capacity;
    if (offset >= memory.size()) continue;
    const size_t wanted = std::min<uint64_t>(end - position, kLongestRecord);
    const std::string_view direct(memory.data() + offset, std::min(wanted, memory.size() - offset));
    if (auto record = Decode(direct, position)) return record;
    if (direct.size() < wanted && memory.size() == capacity) {
      const std::string_view wrapped(memory.data(), std::min(wanted - direct.size(), capacity));
      if (auto record = Decode(Concat(direct, wrapped), position)) return record;
    }
  }
  position = end;
  return std::nullopt;
}

}  // namespace shmwarden::journal
