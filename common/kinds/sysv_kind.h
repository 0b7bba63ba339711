// The base of the System V kinds. A name is the key, as "0x0000abcd", or "id:17". An object is
// always removed by its id, which a successor under the same key does not share.
#pragma once

#include <sys/ipc.h>

#include <cstdint>
#include <vector>

#include "common/kinds/kind_ops.h"

namespace shmwarden {

std::string SysvKeyName(int32_t key);
std::string SysvIdName(int32_t id);

class SysvKind : public KindOps {
 public:
  Result<std::string> Normalize(std::string_view name) const final;
  std::optional<std::string> PathOf(std::string_view /*name*/) const final { return std::nullopt; }
  Lookup Identify(const std::string& name, Identity::Scheme scheme = {}) const final;
  Result<ObjectFacts> Inspect(const std::string& name, Identity::Scheme scheme = {}) const final;
  std::optional<FoundObject> FindCreated(const UnconfirmedCreate& create) const final;
  Status Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const final;
  Status Attach(OpenObject& opened, const OpenOptions& options) const final;
  Status Map(OpenObject& opened) const override;
  Unlinked Unlink(const std::string& name, const Identity& identity) const final;
  Removal Remove(const Target& target, ParentCache& parents) const final;

  // The name of the object that has that identity: its key if it has one.
  static std::string NameFor(const Identity& identity);

 protected:
  struct Facts {
    int id = -1;
    int32_t key = 0;
    uint32_t uid = 0;
    uint64_t size = 0;  // In the kind's own unit.
    uint64_t bytes = 0;
    // Its birth, to the second, unless someone has set its attributes since.
    SystemTime changed;
    std::optional<int32_t> creator_pid;  // Not every kind has one on record.
    bool used = false;
  };

  constexpr SysvKind(Kind kind, std::string_view word, bool has_fixed_size = true)
      : KindOps(kind, {.word = word,
                       .has_fixed_size = has_fixed_size,
                       .can_be_nameless = true,
                       .needs_writing = kind != Kind::kSysvShm}) {}
  ~SysvKind() = default;

  // The kind's own system calls. They fail with errno set.
  virtual int Get(int32_t key, uint64_t size, int flags) const = 0;
  virtual std::optional<Facts> StatId(int id) const = 0;
  virtual bool RemoveId(int id) const = 0;
  // The ids among which a nameless object can be found by its creator's pid.
  virtual std::vector<int> AllIds() const { return {}; }
  // Keeps the object's memory until the result is called. It may be empty.
  virtual std::function<void()> HoldMemory(int /*id*/) const { return {}; }

  // A server that starts as root makes its object, and gives it to its workers' user. It stays the
  // creator's to remove.
  static uint32_t UserOf(const ipc_perm& rights);
  // Empty on failure, with errno set: ENOENT if there is no such object.
  std::optional<Facts> Stat(std::string_view name) const;

 private:
  std::optional<Facts> StatIfThere(int id) const;
  static Identity IdentityFrom(const Facts& facts);
  static ObjectFacts Summarize(const Facts& facts);
};

}  // namespace shmwarden
