// The input is a job file.
#include "common/base/text.h"
#include "schema/job_line.h"
#include "tests/fuzz/require.h"

using namespace shmwarden;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const std::string_view line : Split({reinterpret_cast<const char*>(data), size}, '\n')) {
    const std::optional<Message> message = DecodeJobLine(line);
    if (!message) continue;
    const Op op = message->op;
    Require(op == Op::kRegister || op == Op::kUnregister || op == Op::kCountDown,
            "a worker can only register, unregister and count down");
    Require((message->flags & ~kCounted) == 0, "a worker cannot claim to have made an object");
    RequireNormalName(*message);
  }
  return 0;
}
