#include "schema/model.h"

#include <array>
#include <span>

#include "common/base/text.h"

namespace shmwarden {
namespace {

using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 3> kRoles{"creator", "attacher", "ruled"};
constexpr std::array<std::string_view, 8> kFates{
    "", "job", "run", "run-or-kill", "next-create", "left", "spared", "kept"};
constexpr std::array<std::string_view, 4> kLifetimes{"", "creator", "job", "last-user"};
constexpr std::array<std::string_view, 8> kCauses{
    "owner-died",         "owner-exec",      "job-ended", "last-user-gone",
    "count-reached-zero", "scope-abandoned", "cleaned",   "cgroup-ended"};

constexpr std::array<std::string_view, 6> kDoubts{
    "", "record-lost", "owner-out-of-sight", "job-unknown", "birth-unknown", "not-removable"};

template <typename Enum>
std::string_view WordFor(Names names, Enum value) {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? names[index] : "unknown";
}

template <typename Enum>
Result<Enum> Parse(Names names, std::string_view text, Code code, std::string_view what) {
  for (size_t index = 0; index < names.size(); ++index) {
    if (!text.empty() && names[index] == text) return static_cast<Enum>(index);
  }
  std::string choices;
  for (const std::string_view name : names) choices += Concat(choices.empty() ? "" : ", ", name);
  return Error{code, Concat("unknown ", what, ' ', Quoted(text), "; use one of ", choices)};
}

}  // namespace

std::string_view NameOf(Role role) { return WordFor(kRoles, role); }
std::string_view NameOf(Lifetime lifetime) { return WordFor(kLifetimes, lifetime); }
std::string_view NameOf(Fate fate) { return WordFor(kFates, fate); }
std::string_view NameOf(Cause cause) { return WordFor(kCauses, cause); }
std::string_view NameOf(Doubt doubt) { return WordFor(kDoubts, doubt); }

Result<Role> ParseRole(std::string_view text) {
  return Parse<Role>(kRoles, text, kUnknownRole, "role");
}
Result<Lifetime> ParseLifetime(std::string_view text) {
  return Parse<Lifetime>(kLifetimes, text, kUnknownLifetime, "lifetime");
}
Result<Fate> ParseFate(std::string_view text) {
  return Parse<Fate>(kFates, text, kBadRequest, "fate");
}
Result<Cause> ParseCause(std::string_view text) {
  return Parse<Cause>(kCauses, text, kBadRequest, "cause");
}

std::string JobText(JobId job) { return Concat(MainPid(job), '-', Hex(job & 0xffffffff, 8)); }

std::optional<JobId> ParseJobId(std::string_view text) {
  const auto parts = Split(text, '-');
  if (parts.size() != 2) return std::nullopt;
  const auto pid = ParseNumber<int32_t>(parts[0]);
  const auto nonce = ParseNumber<uint32_t>(parts[1], 16);
  if (!pid || *pid <= 0 || !nonce) return std::nullopt;
  return MakeJobId(*pid, *nonce);
}

}  // namespace shmwarden
