// The input is two bytes, for where reading starts and how much of the file was cut, then a ring.
#include <cstring>
#include <vector>

#include "common/base/text.h"
#include "schema/journal_format.h"
#include "tests/fuzz/require.h"

using namespace shmwarden;

namespace {

void ReadAll(const journal::Ring& ring, uint64_t position) {
  const uint64_t end = position + ring.capacity;
  while (const auto record = ring.Read(position, end)) {
    Require(record->bytes > 0 && position + record->bytes <= end, "a record lies before the end");
    if (const ObjectName* object = ObjectOf(record->change)) RequireNormalName(*object);

    // This also checks that its name and its note are within their limits.
    journal::Buffer buffer;
    const size_t bytes = journal::Encode(record->change, record->time, position, buffer);
    const auto again = journal::Decode({buffer.data(), bytes}, position);
    Require(again && again->change == record->change, "a record can be written again");
    position += record->bytes;
  }
  Require(position == end, "the reader comes to the end");
}

// A fuzzer cannot guess a checksum, so the first record is given one that holds. A record starts
// with its checksum, then its length.
void RepairChecksum(const journal::Ring& ring, uint64_t position) {
  const auto copy = [&](size_t offset, size_t bytes) {
    std::string out(bytes, '\0');
    for (char& byte : out) byte = ring.memory[(position + offset++) % ring.capacity];
    return out;
  };
  uint32_t checksum = 0;
  uint16_t bytes = 0;
  std::memcpy(&bytes, copy(sizeof checksum, sizeof bytes).data(), sizeof bytes);
  if (bytes < sizeof checksum || bytes > ring.capacity) return;
  checksum = static_cast<uint32_t>(Hash(copy(sizeof checksum, bytes - sizeof checksum), position));
  ring.Write(position, {reinterpret_cast<const char*>(&checksum), sizeof checksum});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 3) return 0;
  const uint64_t position = data[0] * journal::kRecordAlignment;
  std::vector<char> memory(data + 2, data + size);
  ReadAll({memory, memory.size() + data[1]}, position);
  RepairChecksum({memory, memory.size()}, position);
  ReadAll({memory, memory.size()}, position);
  return 0;
}
