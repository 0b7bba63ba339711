#include "tracker/cli/records.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_facts.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/survey.h"
#include "tracker/cli/tasks/tasks.h"
#include "tracker/machine/listing.h"
#include "tracker/machine/process_facts.h"
#include "tracker/machine/user_task.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

constexpr size_t kFailuresNamed = 10;

// The tracker measures only the start of a large directory. One at the top of /dev/shm is measured
// by whoever lists that.
void MeasureInnerDirectories(std::vector<ResourceView>& rows) {
  for (ResourceView& row : rows) {
    if (row.kind != Kind::kDir ||
        PathOrName(row.kind, row.name) == PathInShm(TopLeafOf(row.kind, row.name)))
      continue;
    const auto whole = IsInShm(row.kind, row.name) ? Examine(row.kind, row.name) : std::nullopt;
    if (whole) std::tie(row.bytes, row.allocated) = std::pair(whole->bytes, whole->allocated);
  }
}

Result<UserRecords> GatherFrom(Remote& remote, const RecordQuery& query, bool is_for_root) {
  const auto status = remote.GetStatus();
  SHMWARDEN_TRY(status);
  auto resources = remote.Resources({}, query.brief);
  SHMWARDEN_TRY(resources);
  auto jobs = remote.Jobs();
  SHMWARDEN_TRY(jobs);
  Neighbours neighbours =
      AskNeighbours({{.brief = query.brief}, !query.with_containers, is_for_root});
  std::ranges::move(neighbours.siblings, std::back_inserter(*resources));
  std::ranges::move(neighbours.siblings_jobs, std::back_inserter(*jobs));
  if (query.brief) MeasureInnerDirectories(*resources);
  return UserRecords{geteuid(), *status, std::move(*resources), std::move(neighbours.in_containers),
                     std::move(*jobs)};
}

}  // namespace

Result<UserRecords> GatherOwnRecords(const RecordQuery& query) {
  Result<Remote> remote = Remote::Open(query.start);
  SHMWARDEN_TRY(remote);
  return GatherFrom(*remote, query, /*is_for_root=*/false);
}

Status RecordsTask(const TaskWords& words) {
  const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
  const RecordQuery query{has("recover") ? Remote::kToRecover : Remote::kToRead, has("brief"),
                          has("containers")};
  Result<Remote> remote = Remote::Open(query.start);
  SHMWARDEN_TRY(remote);
  SayTrackerHasAnswered();
  const Result<UserRecords> records = GatherFrom(*remote, query, /*is_for_root=*/true);
  SHMWARDEN_TRY(records);
  WriteLines(*records, Print);
  return {};
}

std::vector<UserRecords> GatherRecordsOf(const std::set<uint32_t>& users,
                                         const RecordQuery& query) {
  TaskWords words{kRecordsTask};
  if (query.start == Remote::kToRecover) words.emplace_back("recover");
  if (query.brief) words.emplace_back("brief");
  if (query.with_containers) words.emplace_back("containers");
  std::map<uint32_t, UserRecords> by_user;
  auto failures =
      RunTasks(users, {words, query.brief ? kTimeToAnswer : 2 * kTimeToAnswer},
               [&](uint32_t uid, std::string_view line) { ReadLineInto(by_user[uid], line); });
  std::vector<UserRecords> all;
  for (const uint32_t uid : users) {
    UserRecords& records = all.emplace_back(std::move(by_user[uid]));
    records.uid = uid;
    records.failure = std::move(failures[uid]);
  }
  return all;
}

Result<std::vector<UserRecords>> GatherAllRecords(const RecordQuery& query) {
  Result<UserRecords> own = GatherOwnRecords(query);
  SHMWARDEN_TRY(own);
  std::vector<UserRecords> all = GatherRecordsOf(OtherUsersWithState(), query);
  all.insert(all.begin(), std::move(*own));
  return all;
}

// Anyone can put another's number into a name, so it is the owner that counts.
std::set<uint32_t> OtherUsersWithState(const std::vector<std::string>& leaves) {
  const uid_t own = geteuid();
  std::set<uint32_t> users;
  const Fd shm = OpenShm();
  for (const std::string& leaf : leaves) {
    const auto facts = IsNamedAsState(leaf) ? PeekAt(shm.get(), leaf.c_str()) : std::nullopt;
    if (facts && S_ISDIR(facts->stx_mode)) users.insert(facts->stx_uid);
  }
  for (const auto& [pid, directory] : OtherProcesses()) {
    const std::optional<uint32_t> uid = UserOfProcess(directory);
    if (uid && uid != own && !users.contains(*uid) && ProgramIn(directory) == "shmwarden")
      users.insert(*uid);
  }
  users.erase(own);
  return users;
}

Option AllUsersOption(std::string help) {
  return {"--all-users", "", "As root: " + std::move(help)};
}

Option ImpliedAllUsersOption() { return {.name = "--all-users", .hidden = true}; }

Result<bool> WantsAllUsers(const Arguments& arguments) {
  if (!arguments.Has("--all-users") || geteuid() == 0) return arguments.Has("--all-users");
  return Error{
      kForbidden,
      "only root can use --all-users; run it with sudo, or leave that out for your own objects"};
}

bool ComplainOf(const std::map<uint32_t, std::string>& failures) {
  size_t count = 0;
  for (const auto& [uid, why] : failures) {
    if (++count <= kFailuresNamed)
      Complain(fmt::format("nothing from {}: {}", Printable(NameOfUser(uid)), why));
  }
  if (count > kFailuresNamed) Complain(fmt::format("nor from {} more", count - kFailuresNamed));
  return count > 0;
}

std::map<uint32_t, std::string> FailuresIn(const std::vector<UserRecords>& users) {
  std::map<uint32_t, std::string> failures;
  for (const UserRecords& user : users) {
    if (!user.failure.empty()) failures[user.uid] = user.failure;
  }
  return failures;
}

std::map<uint32_t, std::string> RunTasks(
    const std::set<uint32_t>& users, const TaskOrder& order,
    const std::function<void(uint32_t uid, std::string_view line)>& read) {
  Progress progress;
  return RunForUsers(users, order, read, [&](size_t done) {
    progress.Show(fmt::format("users: {} of {}", done, users.size()));
  });
}

}  // namespace shmwarden
