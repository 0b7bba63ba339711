#include "schema/lock_stamp.h"

#include "common/base/text.h"
#include "schema/keyed_lines.h"

namespace shmwarden {
namespace {

constexpr std::string_view kFirstLine = "shmwarden-lock 1\n";

}  // namespace

std::string ToText(const LockStamp& stamp) {
  std::string text =
      Concat(kFirstLine, "host ", Printable(stamp.host), "\nmachine ", Printable(stamp.machine),
             "\nboot ", Printable(stamp.boot), "\npid-namespace ", stamp.pid_namespace,
             "\ntime-namespace ", stamp.time_namespace, "\npid ", stamp.process.pid, "\nstart ",
             stamp.process.start, "\ncommand ", Printable(stamp.command), '\n');
  if (stamp.locked_on) text += Concat("locked-on ", *stamp.locked_on, '\n');
  if (!stamp.is_ticket()) return text;
  text += "wants";
  for (const uint64_t lock : stamp.wish.locks) text += Concat(' ', Hex(lock));
  return Concat(text, "\nslots ", stamp.wish.slots, "\ncount ", stamp.wish.count, '\n');
}

std::optional<LockStamp> ParseLockStamp(std::string_view text) {
  if (!text.starts_with(kFirstLine) || !text.ends_with('\n')) return std::nullopt;
  const auto value = [&](std::string_view key) { return ValueOfKey(text, key); };
  const auto pid_namespace = ParseNumber<uint64_t>(value("pid-namespace"));
  const auto time_namespace = ParseNumber<uint64_t>(value("time-namespace"));
  const auto pid = ParseNumber<int32_t>(value("pid"));
  const auto start = ParseNumber<uint64_t>(value("start"));
  if (!pid_namespace || !time_namespace || !pid || *pid <= 0 || !start) return std::nullopt;
  LockStamp stamp{value("host"),   value("machine"), value("boot"),   *pid_namespace,
                  *time_namespace, {*pid, *start},   value("command")};
  stamp.locked_on = ParseNumber<uint64_t>(value("locked-on"));
  const std::string wanted = value("wants");
  for (const std::string_view word : Split(wanted, ' ')) {
    if (const auto lock = ParseNumber<uint64_t>(word, 16)) stamp.wish.locks.push_back(*lock);
  }
  stamp.wish.slots = ParseNumber<int>(value("slots")).value_or(0);
  stamp.wish.count = ParseNumber<int>(value("count")).value_or(0);
  return stamp;
}

}  // namespace shmwarden
