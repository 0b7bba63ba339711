// What the file beside a staged copy says of it: a first line that names the format, then
// "KEY VALUE" lines. Readers skip keys that they do not know.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/identity.h"

namespace shmwarden {

struct StageRecord {
  Identity copy;  // Nothing else under that name is ever used or removed.
  uint64_t fingerprint = 0;
  std::string source;  // It is only for messages.
  std::string host;
  std::string boot;
};

std::string ToText(const StageRecord& record);
std::optional<StageRecord> ParseStageRecord(std::string_view text);

}  // namespace shmwarden
