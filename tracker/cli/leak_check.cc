#include "tracker/cli/leak_check.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/settings.h"
#include "schema/state_names.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

constexpr size_t kLeaksNamed = 50;

Result<std::vector<std::string>> FindLeaks(uint64_t run) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(remote->Sweep());
  // In this order, what is reclaimed in between shows twice and not never.
  const auto resources = remote->Resources({.run = run});
  const auto history = remote->History({.run = run});
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(history);
  std::vector<std::string> leaks;
  const auto add = [&](const auto& row, int32_t pid, const std::string& command) {
    leaks.push_back(fmt::format("{} ({}), made by {}{}{}", Describe(row.kind, row.name),
                                HumanBytes(row.bytes), DescribeProcess(pid, command),
                                row.origin.empty() ? "" : " at ", Printable(row.origin)));
  };
  for (const HistoryRow& row : *history) {
    const bool asked_for = row.cause == Cause::kCountReachedZero || row.cause == Cause::kCleaned ||
                           row.cause == Cause::kCgroupEnded;
    if (!asked_for) add(row, row.owner_pid, row.owner_command);
  }
  for (const ResourceView& row : *resources) {
    if (row.state != state::kKept && row.state != state::kExpected)
      add(row, row.owner.pid, row.owner.command);
  }
  return leaks;
}

}  // namespace

LeakCheck::LeakCheck()
    : mark_(Hash(fmt::format("{} {}", getpid(), Nanoseconds(SystemNow()))) >> 1 | 1) {
  settings::kRun.Set(Hex(mark_).c_str());
  // It is named as a draft, so that a tracker clears it away if we are killed.
  const Result<StateDir> dir = StatePlace::OfThisProcess().Enter();
  const std::string leaf = DraftNameOf(JobText(MakeJobId(getpid(), mark_)));
  if (dir.ok()) blind_lock_ = dir->jobs.OpenFile(leaf, O_RDONLY | O_CREAT);
  if (!blind_lock_) return;
  LockFile(blind_lock_.get(), LockMode::kShared, kPatienceWithProbes);
  blind_mark_ = dir->jobs.PathOf(leaf);
  settings::kBlindMark.Set(blind_mark_.c_str());
}

LeakCheck::~LeakCheck() { unlink(blind_mark_.c_str()); }

void LeakCheck::WarnIfBlind() const {
  if (!Exists(blind_mark_)) return;
  Complain(
      "warning: --fail-on-leak could see nothing of the program, so it may have leaked. No "
      "Python loaded the shim, which -I, -E and -S prevent. For any other program add "
      "--native, which cannot see into one that is static or written in Go");
}

bool LeakCheck::Report() const {
  const Result<std::vector<std::string>> leaks = FindLeaks(mark_);
  if (!leaks.ok()) Complain("cannot check for leaks: " + leaks.error().message);
  if (!leaks.ok() || leaks->empty()) return !leaks.ok();
  std::string report = fmt::format("the program left {}:", Counted(leaks->size(), "object"));
  for (size_t index = 0; index < std::min(leaks->size(), kLeaksNamed); ++index) {
    report += "\n  " + leaks->at(index);
  }
  if (leaks->size() > kLeaksNamed) report += "\n  ... `shmwarden history` has the rest";
  Complain(report);
  return true;
}

}  // namespace shmwarden
