// What the kernel, the node and the object itself tell of an object, whatever the trackers know.
#include <fmt/format.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "common/sys/process_scan.h"
#include "tracker/cli/object_report.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/machine/holders.h"
#include "tracker/machine/listing.h"
#include "tracker/machine/process_search.h"
#include "tracker/machine/sysv_table.h"
#include "tracker/node/node_client.h"
#include "tracker/usage/accounting.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

constexpr uint64_t kLongestStamp = 4096;
constexpr uint64_t kTicksOfCoarseClocks = 2;

template <typename Finding>
std::vector<Finding> SearchProcesses(typename ProcessSearch<Finding>::Look look) {
  Progress progress;
  auto outcome = ProcessSearch<Finding>(std::move(look)).Finish([&](size_t done, size_t all) {
    progress.Show(fmt::format("processes: {} of {}", done, all));
  });
  for (const int32_t pid : outcome.stuck)
    Complain(fmt::format(
        "warning: /proc does not answer about process {}, so its user's processes are left out",
        pid));
  return std::move(outcome.findings);
}

std::vector<ObjectUser> FindUsersOfPath(const std::string& path) {
  return SearchProcesses<ObjectUser>(
      [path](const Listed& process, Pulse&) -> std::optional<ObjectUser> {
        const std::optional<User> user = FindUseBy(process, path);
        const auto facts = user ? ReadProcessFacts(process) : std::nullopt;
        return facts ? std::optional(ObjectUser{*facts, user->open, user->mapped}) : std::nullopt;
      });
}

std::vector<Holder> FindHolders(const WantedFiles& wanted) {
  return SearchProcesses<Holder>([wanted](const Listed& process, Pulse& pulse) {
    return ExamineHolder(process, wanted, pulse);
  });
}

std::optional<SysvSegment> FindSegment(const ObjectName& object) {
  if (object.kind != Kind::kSysvShm) return std::nullopt;
  for (SysvSegment& segment : ListSysvSegments()) {
    if (segment.HasName(object.name)) return std::move(segment);
  }
  return std::nullopt;
}

void AddSysvFacts(ObjectReport& report, const SysvSegment& segment) {
  report.entry->changed = segment.last_used;
  const Result<ProcessFacts> creator = segment.LookAtCreator();
  if (segment.creator != 0) report.maker = {{segment.creator}, segment.uid};
  if (creator.ok())
    report.maker = {creator->key, creator->uid, creator->command, creator->placement,
                    creator->unit};
  if (creator.ok() || creator.Is(ESRCH)) report.maker_lives = creator.ok();
  if (segment.attachments == 0) return;
  const auto is_it = [&](const HeldFile& file) {
    return file.lost_path.starts_with("/SYSV") &&
           file.inode.second == static_cast<uint64_t>(segment.id);
  };
  for (const Holder& holder : FindHolders({.and_any_unlinked = true})) {
    const bool shares_ids = ReadLink(ProcDirectory(holder.process.key.pid) + "/ns/ipc") ==
                            ReadLink("/proc/self/ns/ipc");
    if (std::ranges::any_of(holder.files, is_it) && shares_ids)
      report.users.push_back({holder.process, false, true});
  }
}

void AddHoldersOfUnlinked(ObjectReport& report, const std::string& leaf) {
  const auto shm = PeekAt(OpenShm().get(), "");
  if (!shm) return;
  const std::vector<Holder> holders = FindHolders({InodeOf(*shm).first});
  std::set<const Holder*> named;
  for (const Item& item : UnlinkedItems(
           holders, [&](const HeldFile& file) { return LeafOf(file.lost_path) == leaf; })) {
    report.unlinked_bytes =
        report.unlinked_bytes.value_or(0) + (item.is_estimate ? item.bytes : item.allocated);
    for (const Holder* holder : item.holders) {
      if (named.insert(holder).second)
        report.users.push_back({holder->process, !item.is_estimate, item.is_estimate});
    }
  }
}

void AddNodesRecord(ObjectReport& report, const std::string& leaf, bool is_top_level) {
  const Result<NodeAnswer> node = AskNode({NodeQuestion::kOneName, leaf});
  if (node.Is(ETIMEDOUT)) Complain("warning: " + node.error().message);
  if (!node.ok() || node->makers.empty()) return;
  const MakerView& view = node->makers[0];
  if (!IdentifyAt(AT_FDCWD, PathInShm(leaf).c_str(), view.identity.scheme).Shows(view.identity))
    return;
  report.node_record = view;
  // The kernel reports a new link to an old file as a create.
  const bool is_older =
      node->shares_our_pids &&
      TicksAt(report.entry->first_trace) + kTicksOfCoarseClocks < view.maker.key.start;
  if (is_older) report.node_record.reset();
  if (!is_top_level || is_older) return;
  report.maker = view.maker;
  report.is_maker_outside = !node->shares_our_pids;
  const Result<ProcessFacts> now =
      node->shares_our_pids ? LookAtProcess(view.maker.key.pid) : Error{kForbidden};
  if (now.ok() || now.Is(ESRCH)) report.maker_lives = now.ok() && now->key == view.maker.key;
}

void AddLockStamp(ObjectReport& report, const std::string& path) {
  const auto facts = PeekAt(AT_FDCWD, path.c_str());
  if (!facts || !S_ISREG(facts->stx_mode) || facts->stx_size == 0 ||
      facts->stx_size > kLongestStamp)
    return;
  // To read any other file would make it look used to `clean`.
  const Fd file = Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY |
                                 (geteuid() == 0 || geteuid() == facts->stx_uid ? O_NOATIME : 0));
  if (!file || !ParseLockStamp(ReadAll(file.get(), kLongestStamp).value_or(""))) return;
  const std::optional<LockHolder> holder =
      Guarded([path] { return ReadHolder(path); }).value_or(std::nullopt);
  if (!holder || !holder->stamp) return;
  report.lock = holder;
  if (report.maker) return;
  report.maker = {holder->stamp->process, holder->uid, holder->stamp->command};
  if (holder->state != LockHolder::kCannotTell)
    report.maker_lives = holder->state == LockHolder::kAlive;
}

// A line is "1: FLOCK ADVISORY WRITE 4312 00:1a:17 0 EOF". A waiter's has an arrow too.
std::vector<int32_t> FindLockers(const std::string& path) {
  std::vector<int32_t> pids;
  const auto facts = PeekAt(AT_FDCWD, path.c_str());
  if (!facts) return pids;
  const std::string file =
      fmt::format("{:02x}:{:02x}:{}", facts->stx_dev_major, facts->stx_dev_minor, facts->stx_ino);
  const std::string locks = ReadFile("/proc/locks", kLongestProcFile).value_or("");
  for (const std::string_view line : Split(locks, '\n')) {
    auto words = Split(line, ' ');
    std::erase(words, "");
    const int32_t pid = words.size() > 5 && words[5] == file && words[1] != "LEASE"
                            ? ParseNumber<int32_t>(words[4]).value_or(0)
                            : 0;
    if (pid > 0 && std::ranges::count(pids, pid) == 0) pids.push_back(pid);
  }
  return pids;
}

}  // namespace

std::optional<ShmEntry> FindInSysvTable(const ObjectName& object) {
  const std::optional<SysvSegment> segment = FindSegment(object);
  if (!segment) return std::nullopt;
  return ShmEntry{{.uid = segment->uid, .bytes = segment->bytes, .allocated = segment->allocated},
                  object.kind,
                  object.name};
}

void AddKernelFacts(ObjectReport& report) {
  const auto& [kind, name] = report.object;
  const std::string leaf = TopLeafOf(kind, name);
  const std::string path = PathOrName(kind, name);
  if (!report.entry) return leaf.empty() ? void() : AddHoldersOfUnlinked(report, LeafOf(path));
  if (const std::optional<SysvSegment> segment = FindSegment(report.object))
    AddSysvFacts(report, *segment);
  if (!HasPath(kind)) return;
  report.users = FindUsersOfPath(path);
  report.lockers = FindLockers(path);
  if (!leaf.empty()) AddNodesRecord(report, leaf, path == PathInShm(leaf));
  AddLockStamp(report, path);
}

}  // namespace shmwarden
