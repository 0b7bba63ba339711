#include "schema/lock_stamp.h"

#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr std::string_view kFirstLine = "shmwarden-lock 1\n";

}  // namespace

std::string ToText(const LockStamp& stamp) {
  return Concat(kFirstLine, "host ", Printable(stamp.host), "\nmachine ", Printable(stamp.machine),
                "\nboot ", Printable(stamp.boot), "\npid-namespace ", stamp.pid_namespace,
                "\ntime-namespace ", stamp.time_namespace, "\npid ", stamp.process.pid, "\nstart ",
                stamp.process.start, "\ncommand ", Printable(stamp.command), '\n');
}

std::optional<LockStamp> ParseLockStamp(std::string_view text) {
  if (!text.starts_with(kFirstLine) || !text.ends_with('\n')) return std::nullopt;
  const auto value = [&](std::string_view key) {
    const size_t line = text.find(Concat('\n', key, ' '));
    if (line == std::string_view::npos) return std::string();
    const size_t start = line + key.size() + 2;
    return std::string(text.substr(start, text.find('\n', start) - start));
  };
  const auto pid_namespace = ParseNumber<uint64_t>(value("pid-namespace"));
  const auto time_namespace = ParseNumber<uint64_t>(value("time-namespace"));
  const auto pid = ParseNumber<int32_t>(value("pid"));
  const auto start = ParseNumber<uint64_t>(value("start"));
  if (!pid_namespace || !time_namespace || !pid || *pid <= 0 || !start) return std::nullopt;
  return LockStamp{value("host"),   value("machine"), value("boot"),   *pid_namespace,
                   *time_namespace, {*pid, *start},   value("command")};
}

}  // namespace shmwarden
