// Appends JSON to a string as it goes. A page of a list is written far faster this way than
// through a document, and no byte sequence can make it fail.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/placement.h"

namespace shmwarden {

class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& Open(char bracket);
  JsonWriter& Close(char bracket);
  JsonWriter& Key(std::string_view key);
  // `json` is one JSON value, which goes in as it is.
  JsonWriter& Raw(std::string_view json);
  // Bytes that are not UTF-8 become U+FFFD.
  JsonWriter& Value(std::string_view text);

  JsonWriter& Field(std::string_view key, std::string_view text) { return Key(key).Value(text); }
  template <std::integral T>
  JsonWriter& Field(std::string_view key, T value) {
    if constexpr (std::same_as<T, bool>) {
      return Key(key).Raw(value ? "true" : "false");
    } else {
      return Key(key).Raw(std::to_string(value));
    }
  }
  JsonWriter& Null(std::string_view key) { return Key(key).Raw("null"); }
  JsonWriter& TextOrNull(std::string_view key, std::string_view text) {
    return text.empty() ? Null(key) : Field(key, text);
  }
  // Seconds since the epoch, to the microsecond.
  JsonWriter& Time(std::string_view key, SystemTime time);
  // "name", and "name_base64" as well where the name is not UTF-8.
  JsonWriter& Name(std::string_view name);
  // "slurm_job" and "rank", each if it is known.
  JsonWriter& Fields(const Placement& placement);

  // Of the whole string so far.
  size_t size() const { return out_.size(); }

 private:
  void Separate();

  std::string& out_;
  bool needs_comma_ = false;
};

}  // namespace shmwarden
