#include "tracker/core/hash_index.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace shmwarden {
namespace {

struct IndexedItem {
  uint64_t hash = 0;
  bool is_in = false;
};

// Few hashes make long runs of taken slots, which also wrap around the end of the array.
TEST(HashIndex, FindsExactlyWhatIsInItThroughInsertsAndErasures) {
  for (const uint64_t hashes : {1, 3, 40, 100'000}) {
    std::mt19937_64 random(hashes);
    std::array<IndexedItem, 90> items;
    HashIndex<IndexedItem> index;
    for (int step = 0; step < 2000; ++step) {
      IndexedItem& chosen = items.at(random() % items.size());
      if (!chosen.is_in) chosen.hash = random() % hashes;
      chosen.is_in ? index.Erase(chosen.hash, chosen) : index.Insert(chosen.hash, chosen);
      chosen.is_in = !chosen.is_in;

      size_t count = 0;
      for (const IndexedItem& item : items) {
        const auto is_it = [&](const IndexedItem& offered) { return &offered == &item; };
        ASSERT_EQ(index.Find(item.hash, is_it), item.is_in ? &item : nullptr);
        count += item.is_in ? 1 : 0;
      }
      ASSERT_EQ(index.size(), count);
    }
  }
}

TEST(HashIndex, ToEraseWhatIsNotInItFailsACheck) {
  HashIndex<IndexedItem> index;
  EXPECT_THROW(index.Erase(7, IndexedItem()), CheckFailure);
}

}  // namespace
}  // namespace shmwarden
