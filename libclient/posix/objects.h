// Looks at an object of any kind by its name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "schema/message.h"
#include "schema/model.h"

namespace shmwarden {

// Normalizes the name. A path is made absolute and the links in its parent are resolved, so that
// the tracker need never follow one.
Result<std::string> ResolveName(Kind kind, std::string_view name);

// One system call. REQUIRES, as does all below: the name is resolved.
Lookup Identify(Kind kind, const std::string& name,
                Identity::Scheme scheme = Identity::Scheme::kNone);

struct ObjectFacts {
  Identity identity;
  uint32_t uid = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  SystemTime born;  // 0 where the system does not say.
};
// Fails with kNotFound if there is none, and with kForbidden if it is of another type.
Result<ObjectFacts> Inspect(Kind kind, const std::string& name,
                            Identity::Scheme scheme = Identity::Scheme::kNone);

// Fails for what must never be removed whole: the root, a home, a mount point, our own state.
// Homes are those in /etc/passwd, our own HOME, and `home`.
Status CheckRemovableDirectory(const std::string& path, const std::string& home = "");

// Checks that a register, an adopt or a transfer names an object that its sender may hold in that
// role, and fills in the identity, or for an expected object the time.
Status Validate(Message& message);

}  // namespace shmwarden
