#include "schema/json_writer.h"

#include <algorithm>

#include "common/base/check.h"
#include "common/base/text.h"

namespace shmwarden {

void JsonWriter::Separate() {
  if (needs_comma_) out_ += ',';
  needs_comma_ = true;
}

JsonWriter& JsonWriter::Open(char bracket) {
  Separate();
  out_ += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Close(char bracket) {
  out_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Value(key);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Raw(std::string_view json) {
  SHMWARDEN_CHECK(!json.empty() && json.find('\n') == std::string_view::npos);
  Separate();
  out_ += json;
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  const auto plain = [](unsigned char byte) {
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
  };
  Separate();
  out_ += '"';
  while (true) {
    const size_t run = std::find_if_not(text.begin(), text.end(), plain) - text.begin();
    out_ += text.substr(0, run);
    text.remove_prefix(run);
    if (text.empty()) break;

    const size_t length = CharacterLength(text);
    const auto last = static_cast<unsigned char>(text[length > 0 ? length - 1 : 0]);
    if (length == 0) {
      out_ += "\\ufffd";
    } else if (last == '"' || last == '\\') {
      out_ += Concat('\\', text[0]);
    } else if (length == 1 || (text[0] == '\xc2' && last < 0xa0)) {
      out_ += "\\u" + Hex(last, 4);  // Also DEL and C1, which JSON allows and terminals obey.
    } else {
      out_ += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::Time(std::string_view key, SystemTime time) {
  const Duration elapsed = std::max(time, SystemTime()).time_since_epoch();
  const std::string fraction = std::to_string(1'000'000 + elapsed % 1s / 1us);
  return Key(key).Raw(Concat(elapsed / 1s, '.', std::string_view(fraction).substr(1)));
}

JsonWriter& JsonWriter::Fields(const Placement& placement) {
  if (placement.slurm_job != 0) Field("slurm_job", placement.slurm_job);
  return placement.rank ? Field("rank", *placement.rank) : *this;
}

JsonWriter& JsonWriter::Name(std::string_view name) {
  Field("name", name);
  return IsUtf8(name) ? *this : Field("name_base64", EncodeBase64(name));
}

}  // namespace shmwarden
