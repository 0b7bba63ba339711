// What a worker without the shim writes to the job file: CPython's own wire format, either
// "CMD:name:rtype" or a JSON object, with loky's additions. Our own client writes its unregisters
// there for the trackers that it does not reach, and adds an "identity" and a "told" to the object.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/sys/file_identity.h"
#include "schema/changes.h"

namespace shmwarden {

// Such a worker cannot say who it is, nor whether its register is a create or an attach.
using WorkerChange = std::variant<op::Register, op::Unregister, op::CountDown>;

inline constexpr size_t kLongestJobLine = 8192;

// A guest, which is a member with another tracker, writes this before it makes anything. So while
// the file is empty, the members need not pass their unregisters on.
inline constexpr std::string_view kGuestsLine = "GUEST:0:noop";

// Probes, and lines that make no sense, give nothing.
std::optional<WorkerChange> DecodeJobLine(std::string_view line);
// With its newline. `told` is the job file of the tracker that has heard it in another way, and
// that must not apply it a second time, out of its order.
std::string EncodeJobLine(const op::Unregister& unregister, const std::optional<Inode>& told = {});
bool WasToldTo(std::string_view line, const Inode& job_file);

}  // namespace shmwarden
