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

constexpr auto kOnAThreadIfAny = std::launch::async | std::launch::deferred;

UserRecords OwnRecordsOrFailure(const RecordQuery& query) {
  Result<UserRecords> records = GatherOwnRecords(query);
  return records.ok() ? std::move(*records)
                      : UserRecords{.uid = geteuid(), .failure = records.error().message};
}

// It takes a tracker's start to ask a user whose programs have all ended.
std::set<uint32_t> UsersToAsk(const Listing& listing, const std::vector<Holder>& holders,
                              bool idle_ones_too) {
  std::set<uint32_t> present;
  std::vector<std::string> leaves_of_state;
  for (const Listing::Entry& entry : listing.entries) {
    IsNamedAsState(entry.leaf) ? leaves_of_state.push_back(entry.leaf)
                               : (void)present.insert(entry.uid);
  }
  for (const Holder& holder : holders) present.insert(holder.process.uid);
  std::set<uint32_t> users = OtherUsersWithState(leaves_of_state);
  std::erase_if(users, [&](uint32_t uid) { return !idle_ones_too && !present.contains(uid); });
  return users;
}

// Where the usual root is missing, each look for a fallback lists /dev/shm again.
bool MayHaveFallback(const Listing& listing, const std::string& root) {
  const std::string start = LeafOf(root);
  return root != PathInShm(start) || std::ranges::any_of(listing.entries, [&](const auto& entry) {
           return entry.leaf.starts_with(start);
         });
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
  const std::string root = StatePlace::UsualRoot();
  const auto ask_own = [&] {
    return std::async(kOnAThreadIfAny, OwnRecordsOrFailure, options.records);
  };
  std::future<UserRecords> own = Exists(root) ? ask_own() : std::future<UserRecords>();
  auto node = std::async(kOnAThreadIfAny, AskNode, NodeQuestion{NodeQuestion::kAllNames});
  Listing listing = ListVolume(shm, show_files);
  if (!own.valid() && MayHaveFallback(listing, root)) own = ask_own();

  Usage usage;
  auto found = search.Finish(
      [&](size_t done, size_t all) { show(fmt::format("processes: {} of {}", done, all)); });
  SetHolders(usage, std::move(found.findings));
  usage.stuck_processes = std::move(found.stuck);
  if (options.all_users)
    usage.users = GatherRecordsOf(UsersToAsk(listing, usage.holders, options.idle_users_too),
                                  options.records);
  while (own.valid() && own.wait_for(50ms) == std::future_status::timeout)
    show("waiting for the tracker");
  usage.users.insert(usage.users.begin(), own.valid() ? own.get() : UserRecords{geteuid()});
  if (Result<NodeAnswer> answer = node.get(); answer.ok()) usage.node = std::move(*answer);

  AccountForShm(usage, std::move(listing), root == PathInShm(LeafOf(root)) ? LeafOf(root) : "");
  if (options.all_volumes) AccountForOtherVolumes(usage, show_files);
  return usage;
}

}  // namespace shmwarden
