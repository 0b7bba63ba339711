#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "common/base/text.h"
#include "common/sys/process.h"
#include "tracker/cli/advice.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/usage_output.h"

namespace shmwarden {
namespace {

using Column = TextTable::Column;
constexpr size_t kRowsShown = 8;
constexpr size_t kRowsShownOfOneTable = 30;
struct Section {
  std::string title;
  Grouping grouping;
  std::vector<Share> shares;
  size_t most_rows = kRowsShown;
};

// Programs go on while we look, and other users' trackers have state that we may not measure.
bool HasBlindSpot(const Volume& volume) {
  return volume.space && volume.unseen >= std::max(uint64_t{256} << 10, volume.space->used() / 50);
}

std::string UsedText(const Total& total) {
  return (total.is_estimate ? "~" : "") + HumanBytes(total.allocated);
}

std::string_view StandingOf(const Usage& usage, const Item& item) {
  if (item.record != nullptr)
    return item.record->state == state::kOwned ? "" : item.record->shown_state();
  const JobView* job = usage.JobOf(item);
  return job == nullptr || !job->orphaned ? ""
         : job->detached                  ? state::kDetached
                                          : state::kOrphaned;
}

std::string DescribeParty(const Usage& usage, const Item& item, Grouping grouping) {
  Party party = PartyOf(item);
  const bool is_of_job = grouping == Grouping::kTrackersJob || grouping == Grouping::kJob;
  if (is_of_job) party.placement.rank.reset();
  if (grouping == Grouping::kJob) party.placement = {};
  const std::string_view standing = StandingOf(usage, item);
  const std::string where =
      party.placement.known()
          ? Describe(party.placement)
          : std::string(grouping == Grouping::kJob || party.unit.ends_with(".scope") ? ""
                                                                                     : party.unit);
  const std::string_view command = is_of_job ? MainCommandOf(usage, item) : party.command;
  return fmt::format("{}{}{}{}", standing, standing.empty() ? "" : ": ",
                     where.empty() ? "" : where + ": ", command);
}

std::string DescribeNames(const Usage& usage, const Share& share) {
  const Item& item = *share.largest;
  if (item.account == Account::kState) return "";
  std::vector<std::string> parts;
  if (const std::string_view label = LabelOf(item); !label.empty()) parts.emplace_back(label);
  if (item.account == Account::kUnlinked) parts.emplace_back("unlinked");
  if (share.changed != SystemTime())
    parts.push_back(HumanDuration(SystemNow() - share.changed) + " old");
  if (const Party party = PartyOf(item); party.pid != 0) {
    const std::string who = DescribeParty(usage, item, Grouping::kName);
    parts.push_back(fmt::format("{} by {}{}",
                                item.record != nullptr || item.maker != nullptr ? "made" : "held",
                                party.pid, who.empty() ? "" : " (" + who + ")"));
  }
  return Join(parts, ", ");
}

void PrintSection(const Usage& usage, const Section& section, bool shows_users, double scale) {
  if (section.shares.empty()) return;
  const bool is_by_user = section.grouping == Grouping::kUser;
  const bool is_long =
      section.grouping == Grouping::kName || section.grouping == Grouping::kCommand;
  const bool has_command = !is_long && !is_by_user;
  TextTable table({{section.title, is_long ? Column::kShrinks : Column::kLeft},
                   {"USER", Column::kIfFilled},
                   {"COUNT", Column::kRight},
                   {"SIZE", Column::kRight},
                   {"USED", Column::kRight},
                   {"", Column::kOptional},
                   {has_command ? "COMMAND" : "", Column::kShrinks}});
  const size_t shown = std::min(section.shares.size(), section.most_rows);
  for (const Share& share : std::span(section.shares).first(shown)) {
    table.Add({is_by_user ? NameOfUser(share.uid) : share.label,
               shows_users && !is_by_user ? NameOfUser(share.uid) : "",
               fmt::to_string(share.objects), HumanBytes(share.bytes), UsedText(share),
               Bar(static_cast<double>(share.allocated) / scale,
                   static_cast<double>(share.bytes) / scale),
               DescribeShare(usage, share, section.grouping)},
              has_command && StandingOf(usage, *share.largest) == state::kOrphaned
                  ? Colour::kYellow
                  : Colour::kPlain);
  }
  Print("\n");
  table.Print();
  uint64_t rest = 0;
  for (const Share& share : std::span(section.shares).subspan(shown)) rest += share.allocated;
  if (shown < section.shares.size())
    Print(fmt::format("and {} more, with {} in all\n", section.shares.size() - shown,
                      HumanBytes(rest)));
}

std::vector<Section> SectionsOf(const Usage& usage, const Volume& volume,
                                std::optional<Grouping> by) {
  if (by) {
    const char* title = by == Grouping::kJob    ? "JOB"
                        : by == Grouping::kUser ? "USER"
                        : by == Grouping::kName ? "NAME"
                                                : "PID";
    return {{title, *by, AddUp(usage, volume, *by), kRowsShownOfOneTable}};
  }
  const auto section = [&](const char* title, Grouping grouping, Account account) {
    return Section{title, grouping, AddUp(usage, volume, grouping, OnAccount(account))};
  };
  const bool is_ours = &volume == &usage.shm;
  return {section("JOB", Grouping::kTrackersJob, Account::kTracked),
          section("COMMAND", Grouping::kCommand, Account::kTracked),
          section("IN CONTAINERS", Grouping::kCommand, Account::kInOtherContainer),
          section(volume.type == "memfd" ? "HELD BY" : "UNLINKED, HELD BY", Grouping::kProcess,
                  Account::kUnlinked),
          section(is_ours ? "UNTRACKED" : "NAME", Grouping::kName, Account::kUntracked)};
}

void PrintTables(const Usage& usage, const Volume& volume, std::optional<Grouping> by) {
  std::vector<Section> sections = SectionsOf(usage, volume, by);
  std::erase_if(sections, [](const Section& section) { return section.shares.empty(); });
  // The table with the culprit comes first, and that of the commands stays with that of the jobs.
  std::ranges::stable_sort(
      sections, std::greater(),
      [&, jobs = sections.empty() ? 0 : sections[0].shares[0].allocated](const Section& section) {
        return section.title == "COMMAND" ? jobs : section.shares[0].allocated;
      });
  uint64_t scale = 1;
  bool shows_users = false;
  for (const Section& section : sections) {
    for (const Share& share : section.shares) {
      scale = std::max({scale, share.bytes, share.allocated});
      shows_users |= share.uid != geteuid();
    }
  }
  for (const Section& section : sections)
    PrintSection(usage, section, shows_users, static_cast<double>(scale));
}

void PrintHeading(const Volume& volume) {
  const std::string title = Printable(volume.title);
  if (!volume.space || volume.space->size == 0) {
    const Total total = volume.TotalOf();
    return Print(
        fmt::format("{}: {}\n", title, total.objects == 0 ? "none" : UsedText(total) + " used"));
  }
  const FreeSpace& space = *volume.space;
  Print(fmt::format("{}: {} of {} used, {}\n", title, HumanBytes(space.used()),
                    HumanBytes(space.size),
                    Coloured(HumanBytes(space.free) + " free",
                             space.free < space.size / 10 ? Colour::kRed : Colour::kPlain)));
}

void PrintAccounts(const Usage& usage) {
  const auto used = [&](Account account) { return UsedText(usage.shm.TotalOf(account)); };
  const std::string unseen =
      usage.shm.unseen > 0 ? ", not seen " + HumanBytes(usage.shm.unseen) : "";
  Print(fmt::format("tracked {}, untracked {}, unlinked {}, tracker state {}{}\n",
                    used(Account::kTracked), used(Account::kUntracked), used(Account::kUnlinked),
                    used(Account::kState), unseen));
  if (usage.shm.TotalOf(Account::kInOtherContainer).objects > 0)
    Print(fmt::format("tracked in other containers {}\n", used(Account::kInOtherContainer)));
  if (usage.elsewhere.objects > 0)
    Print(fmt::format("also tracked, outside /dev/shm: {} ({})\n",
                      Counted(usage.elsewhere.objects, "object"),
                      HumanBytes(usage.elsewhere.bytes)));
}

std::string ExplainUnseen(const Usage& usage) {
  const std::string start = HumanBytes(usage.shm.unseen) + " is not seen.";
  std::vector<std::string> closed;
  if (usage.closed_processes > 0) closed.push_back(Counted(usage.closed_processes, "process"));
  if (usage.shm.closed_entries > 0) closed.push_back(Counted(usage.shm.closed_entries, "name"));
  const std::string shut_out =
      closed.empty() ? "" : fmt::format(" You cannot look into {}.", Join(closed, " and "));
  if (geteuid() != 0)
    return fmt::format("{}{} `sudo shmwarden du` sees what all users hold.", start, shut_out);
  if (!IsInOutermostPidNamespace())
    return fmt::format(
        "{}{} A process outside this container may hold it; on the host, run `shmwarden du --all` "
        "as root.",
        start, shut_out);
  return fmt::format(
      "{}{} It may be on its way through a socket (`grep 'scm_fds: [1-9]' /proc/*/fdinfo/*`), "
      "behind a loop device (`losetup`), or under a mount (`findmnt -R /dev/shm`).",
      start, shut_out);
}

}  // namespace

std::string DescribeShare(const Usage& usage, const Share& share, Grouping grouping) {
  if (grouping == Grouping::kName) return DescribeNames(usage, share);
  if (grouping == Grouping::kCommand || grouping == Grouping::kUser) return "";
  const Item& item = *share.largest;
  if (item.account == Account::kState) return "";
  if (share.label == kUnknownShare) return share.objects == 1 ? item.name : "such as " + item.name;
  const size_t others = grouping == Grouping::kProcess && item.account == Account::kUnlinked
                            ? item.holders.size() - 1
                            : 0;
  return DescribeParty(usage, item, grouping) +
         (others > 0 ? fmt::format(" (shared with {} more)", others) : "");
}

std::vector<std::string> ListBlindSpots(const Usage& usage) {
  std::vector<std::string> notes;
  if (HasBlindSpot(usage.shm)) notes.push_back(ExplainUnseen(usage));
  const auto has_estimate = [](const Volume& volume) { return volume.TotalOf().is_estimate; };
  if (has_estimate(usage.shm) || std::ranges::any_of(usage.others, has_estimate))
    notes.emplace_back(
        "A size with ~ is an estimate. Only root on the host can measure a file that is mapped and "
        "not open.");
  for (const int32_t pid : usage.stuck_processes)
    notes.push_back(
        fmt::format("/proc does not answer about process {}, so its user's other processes were "
                    "passed over too.",
                    pid));
  for (const UserRecords& user : usage.users) {
    if (user.failure.empty() || notes.size() > kRowsShown) continue;
    notes.push_back(fmt::format("What {} has tracked shows as untracked: {}.",
                                Printable(NameOfUser(user.uid)), user.failure));
  }
  const auto is_anothers = [own = geteuid()](const Item& item) {
    return item.account == Account::kUntracked && item.uid != own;
  };
  if (geteuid() != 0 && std::ranges::any_of(usage.shm.items, is_anothers))
    notes.emplace_back(
        "Other users' objects all show as untracked. `sudo shmwarden du` asks their trackers.");
  if (geteuid() != 0 && !usage.others.empty())
    notes.emplace_back("Only root sees other users' memfds and containers.");
  return notes;
}

void PrintUsage(const Usage& usage, std::optional<Grouping> by) {
  PrintHeading(usage.shm);
  PrintAccounts(usage);
  PrintTables(usage, usage.shm, by);
  for (const Volume& volume : usage.others) {
    Print("\n");
    PrintHeading(volume);
    if (HasBlindSpot(volume)) Print(fmt::format("not seen {}\n", HumanBytes(volume.unseen)));
    PrintTables(usage, volume, by);
  }
  const std::vector<std::string> notes = ListBlindSpots(usage);
  if (!notes.empty()) Print(fmt::format("\n{}\n", Join(notes, "\n")));
  if (const std::string step = NextStep(usage); !step.empty())
    Print(fmt::format("\nNext: {}\n", step));
}

}  // namespace shmwarden
