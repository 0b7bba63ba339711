// What the fuzz targets hold their parsers to, beyond not crashing.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "common/kinds/object_name.h"
#include "schema/changes.h"

namespace shmwarden {

inline void Require(bool holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "broken rule: %s\n", rule);
  abort();
}

// Names reach the file system.
inline void RequireNormalName(const ObjectName& object) {
  const Result<std::string> name = NormalizeName(object.kind, object.name);
  Require(name.ok() && *name == object.name, "a name that is accepted is normalized");
}

}  // namespace shmwarden
