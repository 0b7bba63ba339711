// Adds up items, for the rows of a table.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tracker/usage/usage.h"

namespace shmwarden {

enum class Grouping : uint8_t {
  kTrackersJob,
  kCommand,  // That of the job's main process, since a worker's own says only that it is one.
  kJob,      // Slurm's, else the tracker's, else the container or the systemd unit.
  kUser,
  kName,
  kProcess,
};

// The label of those for which it is not known.
inline constexpr std::string_view kUnknownShare = "unknown";

// One user's, always.
struct Share : Total {
  std::string label;
  uint32_t uid = 0;
  bool is_pattern = false;  // The label is a glob, and not one name.
  SystemTime changed;       // The latest.
  const Item* largest = nullptr;

  void Add(const Item& item);
};

using ItemFilter = std::function<bool(const Item&)>;
ItemFilter OnAccount(Account account);

// The largest first.
std::vector<Share> AddUp(const Usage& usage, const Volume& volume, Grouping grouping,
                         const ItemFilter& is_wanted = {});

// What the catalogue calls that one, or "".
std::string_view LabelOf(const Item& item);
std::string_view MainCommandOf(const Usage& usage, const Item& item);

}  // namespace shmwarden
