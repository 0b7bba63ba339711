// One line of `shmwarden doctor`.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "schema/json_writer.h"

namespace shmwarden {

struct Finding {
  enum Level : uint8_t { kOk, kNote, kProblem };
  std::string check;
  Level level = kOk;
  std::string detail;
  std::string advice = {};
};

inline const char* NameOf(Finding::Level level) {
  return std::array{"ok", "note", "problem"}.at(level);
}

inline void Write(JsonWriter& json, const Finding& finding) {
  json.Open('{').Field("check", finding.check).Field("status", NameOf(finding.level));
  json.Field("detail", finding.detail).TextOrNull("advice", finding.advice).Close('}');
}

}  // namespace shmwarden
