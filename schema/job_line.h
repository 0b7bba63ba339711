// What a worker without the shim writes to the job file: CPython's own wire format, either
// "CMD:name:rtype" or a JSON object, with loky's additions. Our own client writes to it when it has
// no other way to the job's tracker, and adds an "identity" to the object.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "schema/changes.h"

namespace shmwarden {

// Such a worker cannot say who it is, nor whether its register is a create or an attach.
using WorkerChange = std::variant<op::Register, op::Unregister, op::CountDown>;

// Our client's last line, when the file holds too much that is unread.
inline constexpr std::string_view kLinesWereDropped = "DROPPED:0:noop";

// Probes, and lines that make no sense, give nothing.
std::optional<WorkerChange> DecodeJobLine(std::string_view line);
// With its newline. Nothing for a kind that has no word in that format.
std::optional<std::string> EncodeJobLine(const op::Unregister& unregister);

}  // namespace shmwarden
