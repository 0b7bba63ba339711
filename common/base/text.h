// Names are bytes. These helpers carry them into messages, JSON and terminals unharmed.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmwarden {

inline void AppendTo(std::string& out, std::string_view text) { out += text; }
inline void AppendTo(std::string& out, char letter) { out += letter; }
void AppendTo(std::string& out, std::integral auto number) { out += std::to_string(number); }

inline size_t SizeHint(std::string_view text) { return text.size(); }
size_t SizeHint(std::integral auto) { return 1; }

// Joins texts, letters and numbers. It is for the code that goes into users' programs, which does
// without a formatting library. The tracker uses fmt.
template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::string out;
  out.reserve((SizeHint(parts) + ...));
  (AppendTo(out, parts), ...);
  return out;
}

// The whole of `text` must be the number.
template <std::integral T>
std::optional<T> ParseNumber(std::string_view text, int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data(), end, value, base);
  if (failure != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string Hex(uint64_t value, size_t digits = 1);
std::vector<std::string_view> Split(std::string_view text, char separator);

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t CharacterLength(std::string_view text);
bool IsUtf8(std::string_view text);
// At most `bytes` of `text`, not cut inside a character.
std::string_view Prefix(std::string_view text, size_t bytes);

// Escapes control characters, direction overrides and bytes that are not UTF-8.
std::string Printable(std::string_view text);
// Printable, shortened and in quotes, for messages.
std::string Quoted(std::string_view text);
// "512 B", "1.5 MiB".
std::string HumanBytes(uint64_t bytes);

std::string EncodeBase64(std::string_view bytes);
// Takes the standard and the URL-safe alphabet, padded or not.
std::optional<std::string> DecodeBase64(std::string_view text);

// A fixed, non-cryptographic hash. Stored formats depend on its values.
uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

}  // namespace shmwarden
