// Typed, forgiving access to a parsed JSON object. It compiles slowly, so only decoders include it.
#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/base/text.h"
#include "schema/model.h"

namespace shmwarden {

using Json = nlohmann::json;

// A parsed line, which is `discarded` if it was not JSON.
//
// Json's own destructor allocates, so it would end a user's program that is out of memory. It does
// not for a value that has been emptied. That is also why this parses in place: Json::parse would
// destroy what it had built so far.
class ParsedJson : public Json {
 public:
  explicit ParsedJson(std::string_view text) : ParsedJson() {
    using Input = decltype(nlohmann::detail::input_adapter(text.begin(), text.end()));
    nlohmann::detail::parser<Json, Input>(Input(text.begin(), text.end()), nullptr, false)
        .parse(true, *this);
  }
  ~ParsedJson() { Empty(*this, kDeepestReply); }
  ParsedJson(const ParsedJson&) = delete;
  ParsedJson& operator=(const ParsedJson&) = delete;

 private:
  // What goes deeper is left to Json, which does not recurse.
  static constexpr int kDeepestReply = 8;

  ParsedJson() = default;

  static void Empty(Json& value, int depth) noexcept {
    if (depth == 0) return;
    if (auto* items = value.get_ptr<array_t*>()) {
      for (Json& item : *items) Empty(item, depth - 1);
    } else if (auto* members = value.get_ptr<object_t*>()) {
      for (auto& [key, member] : *members) Empty(member, depth - 1);
    }
    value.clear();
  }
};

// A key that is missing or null reads as empty. One of the wrong type does too, and the first such
// fault is kept in status().
class JsonReader {
 public:
  explicit JsonReader(const Json& object) : object_(object) {}

  const Json* Find(std::string_view key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  JsonReader Object(std::string_view key) const {
    static const Json kNothing;
    const Json* value = Find(key);
    return JsonReader(value != nullptr ? *value : kNothing);
  }

  std::string Text(std::string_view key) {
    const Json* value = Find(key);
    if (value == nullptr || !Expect(value->is_string(), key, "a string")) return "";
    return value->get<std::string>();
  }

  bool Boolean(std::string_view key) {
    const Json* value = Find(key);
    return value != nullptr && Expect(value->is_boolean(), key, "true or false") &&
           value->get<bool>();
  }

  template <typename T>
  T Count(std::string_view key) {
    const Json* value = Find(key);
    if (value == nullptr) return 0;
    const bool fits = value->is_number_unsigned() &&
                      value->get<uint64_t>() <= uint64_t{std::numeric_limits<T>::max()};
    return Expect(fits, key, "a whole number, not negative") ? value->get<T>() : 0;
  }

  // From seconds since the epoch.
  SystemTime Time(std::string_view key) {
    const Json* value = Find(key);
    if (value == nullptr) return {};
    const double seconds = value->is_number() ? value->get<double>() : -1;
    if (!Expect(seconds >= 0 && seconds < 9e9, key, "seconds since 1970")) return {};
    return SystemTime(std::chrono::microseconds(std::llround(seconds * 1e6)));
  }

  std::string Name() {
    if (Find("name_base64") == nullptr) return Text("name");
    return Parsed("name_base64", DecodeBase64, "base64");
  }

  Placement ReadPlacement() {
    const auto slurm_job = Count<uint32_t>("slurm_job");
    if (Find("rank") == nullptr) return {slurm_job};
    return {slurm_job, Count<int32_t>("rank")};
  }

  // For a reader that takes a JsonReader of each item.
  template <typename Reader>
  auto Objects(std::string_view key, Reader read) const {
    return Items(key, [&](const Json& item) { return read(JsonReader(item)); });
  }

  template <typename Reader, typename T = std::invoke_result_t<Reader, const Json&>>
  std::vector<T> Items(std::string_view key, Reader read) const {
    std::vector<T> items;
    const Json* array = Find(key);
    if (array == nullptr || !array->is_array()) return items;
    for (const Json& item : *array) items.push_back(read(item));
    return items;
  }

  std::vector<std::string> Texts(std::string_view key) const {
    return Items(key,
                 [](const Json& item) { return item.is_string() ? item.get<std::string>() : ""; });
  }

  uint64_t HexNumber(std::string_view key) {
    const auto parse = [](std::string_view text) { return ParseNumber<uint64_t>(text, 16); };
    return Parsed(key, parse, "a hexadecimal number in a string");
  }

  // For a parser that returns an optional.
  template <typename Parser,
            typename T = typename std::invoke_result_t<Parser, const char*>::value_type>
  T Parsed(std::string_view key, Parser parse, std::string_view form) {
    if (Find(key) == nullptr) return T{};
    const std::optional<T> value = parse(Text(key));
    return Expect(value.has_value(), key, form) ? *value : T{};
  }

  // For a parser that explains its own failure.
  template <typename Enum>
  Enum Word(std::string_view key, Result<Enum> (*parse)(std::string_view)) {
    if (Find(key) == nullptr) return Enum{};
    const Result<Enum> word = parse(Text(key));
    if (word.ok()) return *word;
    Fail(word.error());
    return Enum{};
  }

  const Status& status() const { return status_; }

 protected:
  void Fail(Error fault) {
    if (status_.ok()) status_ = std::move(fault);
  }

 private:
  bool Expect(bool holds, std::string_view key, std::string_view form) {
    if (!holds) Fail({kBadRequest, Concat('"', key, "\" must be ", form)});
    return holds;
  }

  const Json& object_;
  Status status_;
};

}  // namespace shmwarden
