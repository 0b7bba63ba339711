// A journal's ring in ordinary memory, with the writer's and the reader's loops.
#pragma once

#include <vector>

#include "schema/journal_format.h"
#include "tests/unit/times.h"

namespace shmwarden {

struct TestRing {
  explicit TestRing(size_t bytes, uint64_t start = 0)
      : memory(bytes), capacity(bytes), head(start) {}

  // Returns the record's position.
  uint64_t Append(const Change& change) {
    journal::Buffer buffer;
    const size_t bytes = journal::Encode(change, {}, head, buffer);
    journal::Ring{memory, capacity}.Write(head, {buffer.data(), bytes});
    head += bytes;
    return head - bytes;
  }

  std::vector<Change> ReadFrom(uint64_t position) {
    std::vector<Change> changes;
    while (const auto record = journal::Ring{memory, capacity}.Read(position, head)) {
      changes.push_back(record->change);
      position += record->bytes;
    }
    return changes;
  }

  std::vector<char> memory;
  size_t capacity;
  uint64_t head;
};

}  // namespace shmwarden
