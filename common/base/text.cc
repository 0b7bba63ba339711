#include "common/base/text.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace shmwarden {
namespace {

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

uint8_t Byte(char letter) { return static_cast<uint8_t>(letter); }
bool IsContinuation(char letter) { return (Byte(letter) & 0xc0) == 0x80; }

uint32_t CodePoint(std::string_view character) {
  if (character.size() == 1) return Byte(character[0]);
  uint32_t point = Byte(character[0]) & (0x7fU >> character.size());
  for (const char letter : character.substr(1)) point = point << 6 | (Byte(letter) & 0x3fU);
  return point;
}

bool ControlsTerminals(uint32_t point) {
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
         (point >= 0x2066 && point <= 0x2069);
}

}  // namespace

std::string Hex(uint64_t value, size_t digits) {
  std::array<char, 16> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, 16).ptr);
  if (text.size() < digits) text.insert(0, digits - text.size(), '0');
  return text;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

size_t CharacterLength(std::string_view text) {
  if (text.empty()) return 0;
  const uint8_t lead = Byte(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  if (!std::all_of(text.begin() + 1, text.begin() + length, IsContinuation)) return 0;
  const uint32_t point = CodePoint(text.substr(0, length));
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xd800 && point < 0xe000;
  return overlong || surrogate || point > 0x10ffff ? 0 : length;
}

bool IsUtf8(std::string_view text) {
  while (const size_t length = CharacterLength(text)) text.remove_prefix(length);
  return text.empty();
}

std::string_view Prefix(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && IsContinuation(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    if (character == "\n") {
      out += "\\n";
    } else if (character == "\t") {
      out += "\\t";
    } else if (length == 0 || ControlsTerminals(CodePoint(character))) {
      for (const char letter : character) out += "\\x" + Hex(Byte(letter), 2);
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::string Quoted(std::string_view text) {
  const std::string_view shown = Prefix(text, 200);
  return Concat('\'', Printable(shown), shown.size() < text.size() ? "...'" : "'");
}

std::string HumanBytes(uint64_t bytes) {
  if (bytes < 1024) return Concat(bytes, " B");
  constexpr std::array kUnits{" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  size_t unit = 0;
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1023.95; ++unit) amount /= 1024;
  const auto tenths = static_cast<uint64_t>(amount * 20 + 1) / 2;
  return Concat(tenths / 10, '.', tenths % 10, kUnits.at(unit));
}

std::string EncodeBase64(std::string_view bytes) {
  std::string out;
  uint32_t bits = 0;
  int count = 0;
  for (const char letter : bytes) {
    bits = bits << 8 | Byte(letter);
    for (count += 8; count >= 6; count -= 6) out += kBase64[bits >> (count - 6) & 63];
  }
  if (count > 0) out += kBase64[bits << (6 - count) & 63];
  while (out.size() % 4 != 0) out += '=';
  return out;
}

std::optional<std::string> DecodeBase64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  if (text.size() % 4 == 1) return std::nullopt;
  std::string out;
  uint32_t bits = 0;
  int count = 0;
  for (const char letter : text) {
    const size_t value = letter == '-' ? 62 : letter == '_' ? 63 : kBase64.find(letter);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) {
      count -= 8;
      out += static_cast<char>(bits >> count);
    }
  }
  return out;
}

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  const auto stir = [](uint64_t value) {
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
  };
  uint64_t state = stir(seed + 1) ^ bytes.size();
  uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    state = stir(state ^ word);
  }
  word = 0;
  for (const char letter : bytes) word = word << 8 | Byte(letter);
  return stir(stir(state ^ word));
}

}  // namespace shmwarden
