// The input is a job file.
#include "common/base/text.h"
#include "schema/job_line.h"
#include "tests/fuzz/require.h"

using namespace shmwarden;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const std::string_view line : Split({reinterpret_cast<const char*>(data), size}, '\n')) {
    const std::optional<WorkerChange> change = DecodeJobLine(line);
    if (!change) continue;
    const auto* claim = std::get_if<op::Register>(&*change);
    Require(claim == nullptr || (!claim->made && !claim->expected),
            "a worker cannot claim to have made an object");
    RequireNormalName(*ObjectOf(*change));
  }
  return 0;
}
