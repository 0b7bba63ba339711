// The journal: a header page, then a ring of records. One client writes, and one tracker reads.
//
// Positions count bytes since the file was made and never wrap. A record's checksum covers its
// position, so a record from an earlier lap of the ring never passes for a new one. All numbers are
// in the machine's byte order: a journal never leaves its machine.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "schema/changes.h"

namespace shmwarden::journal {

inline constexpr uint64_t kMagic = 0x6c616e72756f6a77;  // "wjournal"
// Format 2 is format 1 in a single page, whose header has less room for an intent. Larger journals
// are still written in format 1.
inline constexpr uint32_t kFormatVersion = 2;
inline constexpr size_t kHeaderBytes = 4096;
inline constexpr size_t kOnePageBytes = 4096;
inline constexpr size_t kOnePageHeaderBytes = 1024;
constexpr uint32_t VersionFor(size_t file_bytes) { return file_bytes > kOnePageBytes ? 1 : 2; }
constexpr size_t HeaderBytesFor(size_t file_bytes) {
  return file_bytes > kOnePageBytes ? kHeaderBytes : kOnePageHeaderBytes;
}
inline constexpr uint64_t kLongestFile = uint64_t{16} << 20;
inline constexpr size_t kRecordAlignment = 8;
inline constexpr size_t kFixedBytes = 48;  // What every record starts with.
inline constexpr size_t kLongestRecord = 3904;

enum HeaderFlag : uint32_t {
  kLockShowsLife = 1 << 0,  // The writer has seen that its mapping holds the file's lock.
  kSealed = 1 << 1,         // The writer has gone on to another file.
  kLostRecords = 1 << 2,    // For lack of room, the writer dropped a record that spares an object.
  kReaderGone = 1 << 3,     // The tracker has exited, or the file has been deleted.
  kFromElsewhere = 1 << 4,  // Another scope has left it here, so its times are of another clock.
  kUnwatched = 1 << 5,      // Its tracker has exited, so its writer may have called exec unseen.
};

struct Header {
  uint64_t magic;
  uint32_t version;
  uint32_t capacity;  // Of the ring.
  std::atomic<uint32_t> flags;
  std::atomic<JobId> job;  // As last joined, for a tracker that has lost its database.
  uint64_t view;           // What its paths mean, as ViewIdOf gives it. Release 0.1 leaves it 0.
  alignas(64) std::atomic<uint64_t> head;  // The client moves it, after writing a record.
  std::atomic<uint32_t> intent_bytes;      // Not 0 while a create is under way.
  alignas(64) std::atomic<uint64_t> tail;  // The tracker moves it, after its commit.
  // The create under way, as a record. It is read only after the writer's end, so a create that
  // runs its course costs the tracker nothing.
  alignas(64) std::array<char, kLongestRecord> intent;
};
static_assert(sizeof(Header) == kHeaderBytes);
constexpr size_t IntentBytesFor(size_t file_bytes) {
  return HeaderBytesFor(file_bytes) - (kHeaderBytes - kLongestRecord);
}
static_assert(std::atomic<uint64_t>::is_always_lock_free);

// "PID-START-IMAGE-SEQUENCE"
struct FileName {
  ProcessKey process;
  uint64_t image = 0;
  uint32_t sequence = 0;
};
std::string ToText(const FileName& name);
std::optional<FileName> ParseFileName(std::string_view text);

struct Record {
  SteadyTime time;
  size_t bytes = 0;  // What it takes of the ring.
  Change change;
};

using Buffer = std::array<char, kLongestRecord>;

// Returns the record's length. The reader skips a record whose name is not normalized.
size_t Encode(const Change& change, SteadyTime time, uint64_t position, Buffer& out);
// Reads the record that `bytes` starts with, if it is whole and was written at `position`.
std::optional<Record> Decode(std::string_view bytes, uint64_t position);

// An intent on its own, as the header and the database hold it.
size_t EncodeIntent(const op::Intend& intent, Buffer& out);
std::optional<op::Intend> DecodeIntent(std::string_view bytes);

// The three records of a short-lived object, for a writer that has no time to build a Change. The
// last two take BytesOfBrief.
struct Brief {
  Kind kind;
  std::string_view name;
  Identity identity;
  Terms terms;
};
constexpr size_t BytesOfBrief(std::string_view name) {
  return (kFixedBytes + name.size() + kRecordAlignment - 1) / kRecordAlignment * kRecordAlignment;
}
size_t EncodeIntent(const Brief& brief, SystemTime not_before, char* out);
// One that is not `made` is a claim that may count as an attach.
void EncodeRegister(const Brief& brief, bool made, SteadyTime time, uint64_t position, char* out);
void EncodeRemoved(const Brief& brief, SteadyTime time, uint64_t position, char* out);

// The ring's memory. `memory` is shorter than `capacity` only if the file has been cut.
struct Ring {
  std::span<char> memory;
  size_t capacity = 0;

  void Write(uint64_t position, std::string_view bytes) const;
  // The next whole record at or after `position` and before `end`. Moves `position` to its start,
  // past any damage, or to `end` if there is none.
  std::optional<Record> Read(uint64_t& position, uint64_t end) const;
};

}  // namespace shmwarden::journal
