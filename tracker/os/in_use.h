// Whether an object is open or mapped anywhere, and whether a half-made one is a dead client's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libclient/posix/objects.h"
#include "schema/message.h"
#include "schema/names.h"

namespace shmwarden {

enum class Use : uint8_t { kUnused, kInUse, kCannotTell };

// On tmpfs this sees into every container. Elsewhere it also has to search /proc.
Use ProbeUse(Kind kind, const std::string& name);

struct Intended {
  std::string name;
  ObjectFacts facts;
};
// `pid` ended after writing `intent`. An intent with an identity names its object. Without one,
// the object must be this user's, untouched, unopened, and born just after the intent.
std::optional<Intended> FindIntended(const Message& intent, int32_t pid);

}  // namespace shmwarden
