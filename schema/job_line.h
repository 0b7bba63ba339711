// What a worker without the shim writes to the job file: CPython's own wire format, either
// "CMD:name:rtype" or a JSON object, with loky's additions.
#pragma once

#include <optional>
#include <string_view>

#include "schema/message.h"

namespace shmwarden {

// A register, an unregister or a count down. Probes, and lines that make no sense, give nothing.
std::optional<Message> DecodeJobLine(std::string_view line);

}  // namespace shmwarden
