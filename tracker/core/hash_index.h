// Finds items that are stored elsewhere, by a hash that the caller makes. Several may have one
// hash.
//
// It is one flat array, where the standard containers allocate a node for each item and chase
// pointers between them. With those, the table's two indexes took half of the time of a recovery.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/base/check.h"

namespace shmwarden {

template <typename Item>
class HashIndex {
 public:
  size_t size() const { return size_; }

  // The first item for which `is_wanted` holds, or null. Items of other hashes may be offered too.
  Item* Find(uint64_t hash, const auto& is_wanted) const {
    const uint32_t tag = TagOf(hash);
    for (size_t slot = Home(tag); tags_[slot] != kFree; slot = After(slot)) {
      if (tags_[slot] == tag && is_wanted(*items_[slot])) return items_[slot];
    }
    return nullptr;
  }

  void Insert(uint64_t hash, Item& item) {
    // Free slots are what ends a search, so a quarter of them stay free.
    if (++size_ * 4 > tags_.size() * 3) Grow();
    Place(TagOf(hash), &item);
  }

  // It must have been inserted with that hash.
  void Erase(uint64_t hash, const Item& item) {
    const uint32_t tag = TagOf(hash);
    size_t gap = Home(tag);
    for (; tags_[gap] != tag || items_[gap] != &item; gap = After(gap))
      SHMWARDEN_CHECK(tags_[gap] != kFree);
    // A search would stop at the gap, so each item that lies beyond it from its home moves back.
    for (size_t slot = After(gap); tags_[slot] != kFree; slot = After(slot)) {
      if (Distance(Home(tags_[slot]), slot) < Distance(gap, slot)) continue;
      tags_[gap] = tags_[slot];
      items_[gap] = items_[slot];
      gap = slot;
    }
    tags_[gap] = kFree;
    --size_;
  }

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr size_t kFewestSlots = 16;  // Always a power of two.

  // The caller's hash may differ only in a few bits, as inode numbers do.
  static uint32_t TagOf(uint64_t hash) {
    return std::max(static_cast<uint32_t>((hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32), 1U);
  }
  size_t Home(uint32_t tag) const { return uint64_t{tag} * tags_.size() >> 32; }
  size_t After(size_t slot) const { return (slot + 1) & (tags_.size() - 1); }
  size_t Distance(size_t from, size_t to) const { return (to - from) & (tags_.size() - 1); }

  void Place(uint32_t tag, Item* item) {
    size_t slot = Home(tag);
    while (tags_[slot] != kFree) slot = After(slot);
    tags_[slot] = tag;
    items_[slot] = item;
  }

  void Grow() {
    const auto tags = std::exchange(tags_, std::vector<uint32_t>(2 * tags_.size()));
    const auto items = std::exchange(items_, std::vector<Item*>(tags_.size()));
    for (size_t slot = 0; slot < tags.size(); ++slot) {
      if (tags[slot] != kFree) Place(tags[slot], items[slot]);
    }
  }

  // Apart, so that a search for what is not there reads only the small array.
  std::vector<uint32_t> tags_ = std::vector<uint32_t>(kFewestSlots);
  std::vector<Item*> items_ = std::vector<Item*>(kFewestSlots);
  size_t size_ = 0;
};

}  // namespace shmwarden
