#include "tracker/cli/advice.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "common/base/text.h"
#include "tracker/cli/output/values.h"
#include "tracker/core/rules.h"
#include "tracker/usage/shares.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

constexpr uint64_t kSmallBesideLiveUse = 10;
constexpr size_t kPidsNamed = 20;

// `clean` spares these unless it is told otherwise.
bool IsRecent(SystemTime changed) { return SystemNow() - changed < 1h; }

bool MayActFor(uint32_t uid) {
  static const uid_t kOwn = geteuid();
  return kOwn == 0 || uid == kOwn;
}

bool IsOfStrandedJob(const Usage& usage, const Item& item) {
  const JobView* job = usage.JobOf(item);
  return job != nullptr && job->is_stranded() && (item.record == nullptr || item.record->orphaned);
}

bool IsStale(const Usage& usage, const Item& item) {
  if (!item.holders.empty() || item.job_goes_on || !MayActFor(item.uid)) return false;
  if (item.account == Account::kTracked)
    return MayClean(*item.record) && item.record->state != state::kOwned;
  const bool maker_may_live =
      item.maker != nullptr && usage.node->shares_our_pids && kill(item.maker->key.pid, 0) == 0;
  return item.account == Account::kUntracked && !maker_may_live;
}

std::string WhyCommandFor(const Item& item) {
  return "shmwarden why " + ShellWord(item.name.find('/') == std::string::npos
                                          ? "/" + item.name
                                          : PathInShm(item.name));
}

// The memory comes back only when the last of them has ended.
std::string StepToHolders(const Usage& usage, const Share& share) {
  std::set<int32_t> pids;
  for (const Item& item : usage.shm.items) {
    if (item.account != Account::kUnlinked || item.holders[0] != share.largest->holders[0])
      continue;
    for (const Holder* holder : item.holders) {
      if (pids.size() < kPidsNamed) pids.insert(holder->process.key.pid);
    }
  }
  uint64_t freed = 0;
  const auto is_named = [&](const Holder* holder) {
    return pids.contains(holder->process.key.pid);
  };
  for (const Item& item : usage.shm.items)
    freed += item.account == Account::kUnlinked && std::ranges::all_of(item.holders, is_named)
                 ? item.allocated
                 : 0;
  std::vector<std::string> words;
  for (const int32_t pid : pids) words.push_back(fmt::to_string(pid));
  return fmt::format("ps -fp {}  # {} comes back when {}", Join(words, ","),
                     HumanBytes(std::max(freed, share.allocated)),
                     pids.size() == 1 ? "it lets go, or ends" : "these let go, or end");
}

// A program that reads a data set in turn has none of its files open for long.
std::string StepToStale(const Share& share) {
  if (!share.is_pattern) return WhyCommandFor(*share.largest);
  const bool may_be_wanted = IsRecent(share.changed) && LabelOf(*share.largest).empty();
  return CleanCommandFor(share.uid, PathInShm(share.label), share.changed, false) +
         (may_be_wanted ? "  # used within the hour, so a program may still want them" : "");
}

struct Lead {
  uint64_t allocated = 0;
  std::string step;
};

Lead LeadOf(const std::vector<Share>& shares, const auto& step_for) {
  return shares.empty() ? Lead() : Lead{shares[0].allocated, step_for(shares[0])};
}

Lead Larger(const Lead& one, const Lead& other) {
  return one.step.empty() || other.allocated > one.allocated ? other : one;
}

Lead FindFreeable(const Usage& usage) {
  std::map<std::pair<uint32_t, const JobView*>, Share> by_job;
  for (const Item& item : usage.shm.items) {
    if (!IsOfStrandedJob(usage, item)) continue;
    by_job[{item.record != nullptr ? item.uid : item.holders[0]->process.uid, usage.JobOf(item)}]
        .Add(item);
  }
  Lead stranded;
  for (const auto& [job, share] : by_job) {
    const bool has_name = share.largest->account != Account::kUnlinked;
    stranded = Larger(
        stranded,
        {share.allocated, has_name ? WhyCommandFor(*share.largest)
                                   : CommandFor(job.first, "reap " + JobText(job.second->id))});
  }
  const auto stale = AddUp(usage, usage.shm, Grouping::kName,
                           [&](const Item& item) { return IsStale(usage, item); });
  return Larger(stranded, LeadOf(stale, StepToStale));
}

Lead FindInUse(const Usage& usage) {
  const auto is_in_use = [&](const Item& item) {
    return item.account != Account::kState && !IsOfStrandedJob(usage, item) &&
           !IsStale(usage, item);
  };
  const auto why = [](const Share& share) { return WhyCommandFor(*share.largest); };
  const auto among = [&](Grouping grouping, auto is_wanted) {
    return AddUp(usage, usage.shm, grouping,
                 [&](const Item& item) { return is_wanted(item) && is_in_use(item); });
  };
  const auto jobs =
      among(Grouping::kTrackersJob, [](const Item& item) { return item.record != nullptr; });
  const auto names = among(Grouping::kName, OnAccount(Account::kUntracked));
  const auto holders = among(Grouping::kProcess, OnAccount(Account::kUnlinked));
  return Larger(Larger(LeadOf(jobs, why), LeadOf(names, why)),
                LeadOf(holders, [&](const Share& share) { return StepToHolders(usage, share); }));
}

}  // namespace

std::string CommandFor(uint32_t uid, std::string_view words) {
  if (uid == geteuid()) return fmt::format("shmwarden {}", words);
  const std::string& name = NameOfUser(uid);
  // sudo refuses a uid that has no name.
  if (name != fmt::format("uid {}", uid))
    return fmt::format("sudo -u {} shmwarden {}", ShellWord(name), words);
  return fmt::format("setpriv --reuid={0} --regid={0} --clear-groups shmwarden {1}", uid, words);
}

std::string CleanCommandFor(uint32_t uid, const std::string& glob, SystemTime changed,
                            bool removes) {
  return fmt::format("shmwarden clean {}{}{}{}", uid != geteuid() ? "--all-users " : "",
                     IsRecent(changed) ? "--older-than 0 " : "", removes ? "--yes " : "",
                     ShellWord(glob));
}

std::string NextStep(const Usage& usage) {
  const Lead freeable = FindFreeable(usage);
  const Lead in_use = FindInUse(usage);
  const bool is_mostly_unseen =
      usage.shm.unseen >
      2 * std::max({freeable.allocated, in_use.allocated, usage.shm.space->size / 20});
  if (is_mostly_unseen && geteuid() != 0) return "sudo shmwarden du";
  return !freeable.step.empty() && freeable.allocated >= in_use.allocated / kSmallBesideLiveUse
             ? freeable.step
             : in_use.step;
}

}  // namespace shmwarden
