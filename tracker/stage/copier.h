// Copies a source into an empty draft.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/base/result.h"

namespace shmwarden {

// The draft is an empty file or directory, as the source is. `progress` is given the bytes so far,
// and its error ends the copy.
Status CopySource(const std::string& source, const std::string& draft,
                  const std::function<Status(uint64_t)>& progress);

}  // namespace shmwarden
