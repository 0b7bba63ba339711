#include "schema/journal_format.h"

#include <algorithm>
#include <cstring>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "schema/bounds.h"

namespace shmwarden::journal {
namespace {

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
  Op op;
  Kind kind;
  Role role;
  Lifetime lifetime;
  uint8_t has_rare;
  uint16_t name_bytes;
  uint16_t note_bytes;
  uint16_t reserved;
};

struct Rare {
  int64_t not_before;
  JobId job;
  uint64_t image;
  uint64_t run;
  bool operator==(const Rare&) const = default;
};

static_assert(sizeof(Fixed) == 48 && sizeof(Rare) == 32);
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

// Names reach the file system, so a record is held to the same rules as a request.
bool MakesSense(const Message& message) {
  if (!IsChange(message.op) || message.op == Op::kTransfer || message.role > Role::kAttacher ||
      message.lifetime > Lifetime::kLastUser || message.identity.scheme > Identity::Scheme::kSysv) {
    return false;
  }
  if (message.kind == Kind::kNone) {
    return message.op == Op::kJoin || message.op == Op::kShare || message.op == Op::kIntend;
  }
  return IsNormalized(message.kind, message.name);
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

size_t Encode(const Message& message, SteadyTime time, uint64_t position, Buffer& out) {
  const Rare rare{Nanoseconds(message.not_before), message.job, message.image, message.run};
  Fixed fixed{.flags = message.flags,
              .time = Nanoseconds(time),
              .identity_high = message.identity.high,
              .identity_low = message.identity.low,
              .identity_extra = message.identity.extra,
              .scheme = message.identity.scheme,
              .op = message.op,
              .kind = message.kind,
              .role = message.role,
              .lifetime = message.lifetime,
              .has_rare = static_cast<uint8_t>(rare != Rare{}),
              .name_bytes = static_cast<uint16_t>(message.name.size()),
              .note_bytes = static_cast<uint16_t>(message.note.size())};
  fixed.bytes = static_cast<uint16_t>(Length(fixed));

  char* next = std::copy_n(reinterpret_cast<const char*>(&fixed), sizeof fixed, out.data());
  if (fixed.has_rare != 0)
    next = std::copy_n(reinterpret_cast<const char*>(&rare), sizeof rare, next);
  next = std::ranges::copy(message.name, next).out;
  next = std::ranges::copy(message.note, next).out;
  std::fill(next, out.data() + fixed.bytes, '\0');
  const uint32_t checksum = Checksum({out.data(), fixed.bytes}, position);
  std::memcpy(out.data(), &checksum, sizeof checksum);
  return fixed.bytes;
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
  Record record{
      SteadyTime(Duration(fixed.time)),
      fixed.bytes,
      {.op = fixed.op,
       .kind = fixed.kind,
       .role = fixed.role,
       .lifetime = fixed.lifetime,
       .flags = fixed.flags,
       .identity = {fixed.identity_high, fixed.identity_low, fixed.identity_extra, fixed.scheme},
       .name = std::string(bytes.substr(0, fixed.name_bytes)),
       .note = std::string(bytes.substr(fixed.name_bytes, fixed.note_bytes)),
       .not_before = SystemTime(Duration(rare.not_before)),
       .job = rare.job,
       .image = rare.image,
       .run = rare.run}};
  if (!MakesSense(record.message)) return std::nullopt;
  return record;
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
