#include "common/base/identity.h"

#include "common/base/text.h"

namespace shmwarden {

std::string ToText(const Identity& identity) {
  if (!identity.known()) return "";
  return Concat(static_cast<int>(identity.scheme), '-', Hex(identity.high), '-', Hex(identity.low),
                '-', Hex(identity.extra));
}

std::optional<Identity> ParseIdentity(std::string_view text) {
  const auto parts = Split(text, '-');
  if (parts.size() != 4) return std::nullopt;
  const auto scheme = static_cast<Identity::Scheme>(ParseNumber<uint8_t>(parts[0]).value_or(0));
  const auto high = ParseNumber<uint64_t>(parts[1], 16);
  const auto low = ParseNumber<uint64_t>(parts[2], 16);
  const auto extra = ParseNumber<uint32_t>(parts[3], 16);
  if (scheme == Identity::Scheme::kNone || scheme > Identity::Scheme::kLast) return std::nullopt;
  if (!high || !low || !extra) return std::nullopt;
  return Identity{*high, *low, *extra, scheme};
}

}  // namespace shmwarden
