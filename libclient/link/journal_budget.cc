#include "libclient/link/journal_budget.h"

#include <sys/statvfs.h>

#include <algorithm>

namespace shmwarden {
namespace {

// All journals together get this share of their disk, within these bounds.
constexpr uint64_t kDiskBytesForEachJournalByte = 16;
constexpr uint64_t kLeastBudget = uint64_t{1} << 20;
constexpr uint64_t kMostBudget = uint64_t{1} << 30;
constexpr size_t kLargestFirstJournal = size_t{16} << 10;

}  // namespace

bool HasRoomForJournal(const OwnedDir& journals, size_t bytes) {
  struct statvfs disk {};
  if (fstatvfs(journals.OpenFile(".", O_PATH).get(), &disk) != 0) return true;
  uint64_t budget = std::clamp<uint64_t>(
      disk.f_blocks * disk.f_frsize / kDiskBytesForEachJournalByte, kLeastBudget, kMostBudget);
  // Those that want a large one leave room for those that have none.
  if (bytes > kLargestFirstJournal) budget -= budget / 4;
  if ((disk.f_blocks - disk.f_bfree) * disk.f_frsize + bytes <= budget && disk.f_blocks > 0)
    return true;
  uint64_t used = bytes;
  for (const std::string& leaf : journals.List()) {
    if (const auto facts = journals.Stat(leaf)) used += facts->stx_size;
    if (used > budget) return false;
  }
  return true;
}

}  // namespace shmwarden
