#include "tracker/cli/lock_status.h"

#include <fmt/format.h>

#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {
namespace {

using SlotHolders = std::vector<std::pair<int, LockHolder>>;

std::string_view StateOfHolder(const LockHolder& holder) {
  if (holder.state == LockHolder::kOutlived) return "children";
  return holder.state == LockHolder::kAlive ? "running" : "unknown";
}

std::string_view StateOfWaiter(const LockHolder& waiter) {
  return HasLapsed(waiter) ? "stopped" : "waiting";
}

void WriteProcess(JsonWriter& json, const LockHolder& one, std::string_view state,
                  SystemTime since) {
  const LockStamp stamp = one.stamp.value_or(LockStamp{});
  one.stamp ? json.Field("pid", stamp.process.pid) : json.Null("pid");
  json.Field("uid", one.uid).Field("state", state).Time("since", since);
  json.TextOrNull("host", stamp.host).Field("pid_is_local", one.is_in_sight);
  json.TextOrNull("command", stamp.command);
}

void PrintAsJson(const SlotHolders& holders, const std::vector<LockHolder>& waiters) {
  std::string text;
  JsonWriter json(text);
  json.Open('{').Key("holders").Open('[');
  for (const auto& [slot, holder] : holders) {
    WriteProcess(json.Open('{').Field("slot", slot), holder, StateOfHolder(holder), holder.written);
    json.Close('}');
  }
  json.Close(']').Key("waiters").Open('[');
  for (const LockHolder& waiter : waiters) {
    WriteProcess(json.Open('{'), waiter, StateOfWaiter(waiter), ArrivalOf(waiter));
    json.Close('}');
  }
  json.Close(']').Close('}');
  Print(text + '\n');
}

void PrintAsTable(const SlotHolders& holders, const std::vector<LockHolder>& waiters) {
  if (holders.empty() && waiters.empty()) return Print("Nobody holds it, and nobody waits.\n");
  using Column = TextTable::Column;
  TextTable table({{"ROLE"},
                   {"SLOT", Column::kRight},
                   {"STATE"},
                   {"FOR", Column::kRight},
                   {"USER"},
                   {"PID", Column::kRight},
                   {"ELSEWHERE", Column::kIfFilled},
                   {"COMMAND", Column::kShrinks}});
  const auto add = [&](const char* role, std::string slot, const LockHolder& one,
                       std::string_view state, SystemTime since) {
    const LockStamp stamp = one.stamp.value_or(LockStamp{});
    table.Add({role, std::move(slot), std::string(state),
               HumanDuration(std::max<Duration>(SystemNow() - since, 0s)), NameOfUser(one.uid),
               one.stamp ? fmt::to_string(stamp.process.pid) : "-",
               one.is_in_sight ? "" : stamp.host, stamp.command});
  };
  for (const auto& [slot, holder] : holders)
    add("holder", fmt::to_string(slot), holder, StateOfHolder(holder), holder.written);
  for (const LockHolder& waiter : waiters)
    add("waiter", "-", waiter, StateOfWaiter(waiter), ArrivalOf(waiter));
  table.Print();
}

}  // namespace

void PrintLockStatus(const SlotLock& lock, bool as_json) {
  (as_json ? PrintAsJson : PrintAsTable)(lock.AllHolders(), lock.Waiters());
}

}  // namespace shmwarden
