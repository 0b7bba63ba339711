// All that depends on an object's kind. Other code asks the kind, as in OpsOf(kind).ProbeUse(name),
// and never tests which one it has.
//
// Each kind is one file of this directory, with a row in the table in kinds.cc. For most, the work
// is done by one of two bases: FileSystemKind and SysvKind.
//
// Unless a function says otherwise, a name must have been through ResolveName.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/identity.h"
#include "common/kinds/object_name.h"
#include "common/kinds/opening.h"
#include "common/kinds/removal.h"
#include "common/sys/file_use.h"
#include "common/sys/state_dir.h"

namespace shmwarden {

struct ObjectFacts {
  Identity identity;
  uint32_t uid = 0;
  uint64_t bytes = 0;
  uint64_t allocated = 0;  // A segment takes no room until it is written to.
  SystemTime born;         // Zero where the system does not say.
  SystemTime first_trace;  // As FirstTraceOf gives it, for an object in a file system.
  SystemTime changed;
};

// A create that its process did not live to confirm.
struct UnconfirmedCreate {
  const std::string& name;
  Identity identity;  // Known if the object was made first and named afterwards.
  SystemTime not_before;
  int32_t pid = 0;

  // Whether an object of that age can be its work, unless the process was stopped in between.
  bool FitsBirth(SystemTime born) const { return born >= not_before && born - not_before <= 2s; }
};

struct FoundObject {
  std::string name;
  ObjectFacts facts;
};

class KindOps {
 public:
  struct Traits {
    std::string_view word;
    // Its name is any path. So it has links to resolve, it can be registered before it exists, and
    // what a client names must be looked at with more care.
    bool named_by_path = false;
    // It is not removed while another process has it locked.
    bool heeds_locks = false;
    // A create needs a size above 0, and an attach fails if the object is smaller than asked for.
    bool has_fixed_size = false;
    // It can be created without a name, and then gets one from the system.
    bool can_be_nameless = false;
    // Every use changes it, so it has no read-only attach.
    bool needs_writing = false;
    // Other objects can lie under its path.
    bool has_contents = false;
  };

  const Kind kind;
  const Traits traits;

  // Names. These four make no system call, and the first takes any name without a NUL byte.
  virtual Result<std::string> Normalize(std::string_view name) const = 0;
  virtual ObjectKey KeyOf(std::string_view name) const { return {kind, name}; }
  virtual std::string_view StemOf(std::string_view /*name*/) const { return {}; }
  // Nothing for an object that is in no file system. Such a one belongs to its IPC namespace.
  virtual std::optional<std::string> PathOf(std::string_view name) const = 0;

  // Looking. With Scheme::kNone these take the best scheme that the system offers.
  // As few system calls as will do.
  virtual Lookup Identify(const std::string& name, Identity::Scheme scheme = {}) const = 0;
  // Fails with kNotFound if there is none, and with kForbidden if it is of another type.
  virtual Result<ObjectFacts> Inspect(const std::string& name,
                                      Identity::Scheme scheme = {}) const = 0;
  // The same for an object that may have been seen, and so can be of more types.
  virtual Result<ObjectFacts> InspectSeen(const std::string& name,
                                          Identity::Scheme scheme = {}) const {
    return Inspect(name, scheme);
  }
  // Adds what the object holds to its `facts`, looking at no more than `most_entries`.
  virtual void AddContents(const std::string& /*name*/, ObjectFacts& /*facts*/,
                           size_t /*most_entries*/) const {}
  // Whether any other process has it open or mapped.
  virtual Use ProbeUse(const std::string& name) const = 0;
  // Whether any has it locked, for a kind that heeds locks. file_use.h explains `grace`.
  virtual Use ProbeLocks(const std::string& /*name*/, Duration /*grace*/) const {
    return Use::kUnused;
  }
  // The object that came of it, if that is beyond doubt. Without an identity, the object must be
  // this user's, untouched, unopened, and born just after the intent.
  virtual std::optional<FoundObject> FindCreated(const UnconfirmedCreate& create) const = 0;

  // Opening. Create fails with EEXIST and Attach with ENOENT, so that they can take turns. Both
  // leave the object's identity in `opened`.
  virtual Status Create(OpenObject& opened, const OpenOptions& options,
                        CreateGuard& guard) const = 0;
  virtual Status Attach(OpenObject& opened, const OpenOptions& options) const = 0;
  // Makes it ready for the program to use, and finds its size.
  virtual Status Map(OpenObject& opened) const = 0;
  virtual void Unmap(OpenObject& /*opened*/) const noexcept {}

  // Removing.
  // Fails for what must never be removed. `home` is one more home directory to protect.
  virtual Status CheckRemovable(const std::string& /*name*/, const std::string& /*home*/) const {
    return {};
  }
  // For a program that asks for it: takes the name away, if it is still that object's.
  virtual Unlinked Unlink(const std::string& name, const Identity& identity) const = 0;
  // For the tracker. removal.h says what it must check.
  virtual Removal Remove(const Target& target, ParentCache& parents) const = 0;

 protected:
  // Each kind is a constant that is never destroyed, since a program's exit handlers may call in.
  constexpr KindOps(Kind kind, Traits traits) : kind(kind), traits(traits) {}
  ~KindOps() = default;

  // "/frames". The entry's name is that, without its slash, after `prefix_bytes` more.
  Result<std::string> NormalizePosixName(std::string_view name, size_t prefix_bytes) const;
  Error BadName(std::string_view name, std::string_view why) const;
  // What errno says of a failed look.
  Error CannotSee(std::string_view name) const;
};

// The kind must be valid. No kind stands in for an unknown one.
const KindOps& OpsOf(Kind kind);

// Checks and normalizes any kind and name. A path is made absolute and the links in its parent are
// resolved, so that the tracker need never follow one.
Result<std::string> ResolveName(Kind kind, std::string_view name);

// The same, in place.
Status Resolve(ObjectName& object);

// What must never be removed, beyond what any process can find out for itself.
struct Protected {
  const StatePlace& state;
  std::string home = {};  // A client's home directory, for the tracker, which has no environment.
};
// Fails for what nobody may own: the kind's own cases, and shmwarden's state.
Status CheckOwnable(const ObjectName& object, const Protected& places);

// Given two names under which the same identity was seen: whether to remove one is to remove the
// other. That holds for a System V key and its id, and for one directory entry that is reached
// through two mounts. It does not hold for two hard links.
bool NameOneObject(const ObjectName& one, const ObjectName& other);

// The kinds.
const KindOps& ShmOps();
const KindOps& SemOps();
const KindOps& FileOps();
const KindOps& DirOps();
const KindOps& SysvShmOps();
const KindOps& SysvSemOps();
const KindOps& MqOps();
const KindOps& SysvMsgOps();

}  // namespace shmwarden
