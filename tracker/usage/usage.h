// Where the room in /dev/shm has gone: each byte on the account of one item, or else `unseen`.
//
// Sizes and owners' uids come from the kernel. A user's tracker only adds who made an object, and
// only for one that the kernel says is that user's. So nobody can put the blame on another.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tracker/machine/holders.h"
#include "tracker/machine/listing.h"
#include "tracker/node/node_client.h"
#include "tracker/usage/user_records.h"

namespace shmwarden {

enum class Account : uint8_t { kTracked, kInOtherContainer, kUntracked, kUnlinked, kState };

// An entry with all that is in it, or a file that has lost its name.
struct Item {
  Account account = Account::kUntracked;
  bool is_directory = false;
  bool is_estimate = false;  // HeldFile explains.
  bool job_goes_on = false;  // As the node has it.
  uint32_t uid = 0;
  std::string name;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  SystemTime changed;
  const ResourceView* record = nullptr;
  const MakerFacts* maker = nullptr;   // As the node or the kernel has it.
  std::vector<const Holder*> holders;  // The oldest first, since its forks only inherit.
};

struct Total {
  uint64_t objects = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  bool is_estimate = false;

  void Add(const Item& item);
};

struct Volume {
  std::string_view type;  // "shm", "container", "hugetlbfs", "sysv" or "memfd".
  std::string title;
  std::optional<FreeSpace> space;
  std::vector<Item> items;
  uint64_t unseen = 0;
  size_t closed_entries = 0;

  Total TotalOf(std::optional<Account> account = std::nullopt) const;
};

// The items point into the rest, so it can be moved but not copied.
struct Usage {
  Usage() = default;
  Usage(Usage&&) = default;
  Usage& operator=(Usage&&) = default;

  const JobView* FindJob(uint32_t uid, JobId id) const;
  // The job whose end would free it, if a tracker knows one.
  const JobView* JobOf(const Item& item) const;

  std::vector<UserRecords> users;
  std::optional<NodeAnswer> node;
  std::vector<Holder> holders;
  std::deque<MakerFacts> creators;
  std::map<std::pair<uint32_t, JobId>, const JobView*> jobs;
  size_t closed_processes = 0;
  std::vector<int32_t> stuck_processes;

  Volume shm;
  std::vector<Volume> others;
  Total elsewhere;  // What is tracked, and takes no room in /dev/shm.
};

// The process to name for an item: its owner, else its maker, else its oldest holder.
struct Party {
  int32_t pid = 0;  // 0 if none is known.
  std::string_view command;
  Placement placement;
  std::string_view unit;
};
Party PartyOf(const Item& item);

}  // namespace shmwarden
