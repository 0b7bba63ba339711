// The names that objects can have. There are few, so that they are reused all the time.
#pragma once

#include <cstddef>
#include <vector>

#include "common/kinds/object_name.h"

namespace shmwarden::sim {

// One name, in each way that it can be spelt. It holds one object at a time.
using Place = size_t;

// They are made from the table of kinds, so a new kind is simulated without a word here.
size_t CountPlaces();
const std::vector<ObjectName>& SpellingsOf(Place place);
Place PlaceOf(Kind kind, const std::string& name);

}  // namespace shmwarden::sim
