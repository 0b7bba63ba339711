// Where an object lies that a program has named in a call, as the records and the rules spell it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/identity.h"
#include "libclient/link/run.h"

namespace shmwarden {

// For an st_mode. Empty for a device, and for 0.
std::string_view TypeOfMode(unsigned mode);
std::string_view TypeAt(const std::string& path);

struct Place {
  // Both give nothing for a name that cannot be on record, such as one of shmwarden's own state.
  // For an object that has a name of its own: a segment, a semaphore or a queue.
  static std::optional<Place> OfObject(const ObjectName& object);
  // `type` is one of those in schema/rule.h. Without one, it is that of what is there now.
  static std::optional<Place> OfPath(const Run& run, int directory, const char* name,
                                     std::string_view type = {});

  bool has_path() const { return TypeHasPath(type); }
  bool IsInShm() const;
  // Whether what is made here is recorded even if no rule names it.
  bool IsAlwaysSeen() const;
  // Of what is there now.
  Lookup Identify() const;

  ObjectName object;
  std::string_view type;
  std::string name;  // For the rules: its path through /dev/shm, or else the object's name.
};

}  // namespace shmwarden
