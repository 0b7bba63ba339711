#include "tracker/cli/measure.h"

#include <fmt/format.h>
#include <unistd.h>

#include <future>

#include "common/base/text.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/machine/process_search.h"
#include "tracker/usage/accounting.h"
#include "tracker/usage/other_volumes.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

UserRecords OwnRecordsOrFailure(const RecordQuery& query) {
  Result<UserRecords> records = GatherOwnRecords(query);
  return records.ok() ? std::move(*records)
                      : UserRecords{.uid = geteuid(), .failure = records.error().message};
}

// It takes a tracker's start to ask a user whose programs have all ended.
std::set<uint32_t> UsersWorthAsking(const Listing& listing, const std::vector<Holder>& holders) {
  std::set<uint32_t> present;
  for (const Listing::Entry& entry : listing.entries) {
    if (!IsNamedAsState(entry.leaf)) present.insert(entry.uid);
  }
  for (const Holder& holder : holders) present.insert(holder.process.uid);
  std::set<uint32_t> users = OtherUsersWithState();
  std::erase_if(users, [&](uint32_t uid) { return !present.contains(uid); });
  return users;
}

bool HasOtherUsers(const Listing& listing, const std::vector<Holder>& holders) {
  return std::ranges::any_of(listing.entries,
                             [](const auto& entry) { return entry.uid != geteuid(); }) ||
         std::ranges::any_of(holders,
                             [](const Holder& holder) { return holder.process.uid != geteuid(); });
}

}  // namespace

Usage Measure(const MeasureOptions& options) {
  Progress progress;
  const auto show = [&](const std::string& text) {
    if (options.shows_progress) progress.Show(text);
  };
  const auto show_files = [&](size_t files) { show(fmt::format("files: {}", files)); };
  const Fd shm = OpenShm();
  const auto top = PeekAt(shm.get(), "");
  const WantedFiles wanted{top ? InodeOf(*top).first : 0, options.all_volumes};
  ProcessSearch<Holder> search([wanted](const Listed& process, Pulse& pulse) {
    return ExamineHolder(process, wanted, pulse);
  });
  auto asking = std::async(std::launch::async, [&] {
    return std::pair(OwnRecordsOrFailure(options.records), AskNode({NodeQuestion::kAllNames}));
  });
  Listing listing = ListVolume(shm, show_files);

  Usage usage;
  auto found = search.Finish(
      [&](size_t done, size_t all) { show(fmt::format("processes: {} of {}", done, all)); });
  SetHolders(usage, std::move(found.findings));
  usage.stuck_processes = std::move(found.stuck);
  if (options.all_users && (options.idle_users_too || HasOtherUsers(listing, usage.holders)))
    usage.users = GatherRecordsOf(
        options.idle_users_too ? OtherUsersWithState() : UsersWorthAsking(listing, usage.holders),
        options.records);
  while (asking.wait_for(50ms) != std::future_status::ready) show("waiting for the tracker");
  auto [own, node] = asking.get();
  usage.users.insert(usage.users.begin(), std::move(own));
  usage.node = std::move(node);

  const std::string root = StatePlace::OfThisProcess().FindRoot();
  AccountForShm(usage, std::move(listing), root == PathInShm(LeafOf(root)) ? LeafOf(root) : "");
  if (options.all_volumes) AccountForOtherVolumes(usage, show_files);
  return usage;
}

}  // namespace shmwarden
