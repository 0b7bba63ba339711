// The base of the kinds that are an entry in a directory. As it stands it handles a regular file.
#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "common/kinds/kind_ops.h"

namespace shmwarden {

// glibc puts this before the name of a semaphore's file.
inline constexpr std::string_view kSemPrefix = "sem.";

class FileSystemKind : public KindOps {
 public:
  std::string_view StemOf(std::string_view name) const final;
  std::optional<std::string> PathOf(std::string_view name) const final { return Path(name); }
  Lookup Identify(const std::string& name, Identity::Scheme scheme = {}) const final;
  Result<ObjectFacts> Inspect(const std::string& name, Identity::Scheme scheme = {}) const final;
  Use ProbeUse(const std::string& name) const override;
  std::optional<FoundObject> FindCreated(const UnconfirmedCreate& create) const final;
  Status Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const override;
  Status Attach(OpenObject& opened, const OpenOptions& options) const override;
  Status Map(OpenObject& opened) const override;
  Unlinked Unlink(const std::string& name, const Identity& identity) const final;
  Removal Remove(const Target& target, ParentCache& parents) const final;

 protected:
  // `type` is S_IFREG or S_IFDIR.
  constexpr FileSystemKind(Kind kind, Traits traits, mode_t type = S_IFREG)
      : KindOps(kind, traits), type_(type) {}
  ~FileSystemKind() = default;

  virtual std::string Path(std::string_view name) const = 0;
  // Whether it is still as a create leaves it.
  virtual bool IsEmpty(const std::string& name, const ObjectFacts& facts) const;
  virtual Removal RemoveEntry(int parent, const std::string& leaf, const Target& target) const;
  // Nothing, unless an earlier removal has freed the name and been cut short.
  virtual std::optional<Removal> ResumeRemoval(int /*parent*/, const std::string& /*leaf*/,
                                               const Target& /*target*/) const {
    return std::nullopt;
  }

  Result<std::string> NormalizePath(std::string_view name) const;

  // `held` may be a descriptor of the file, which is then kept open until its name has gone.
  static Removal RemoveRegularFile(int parent, const std::string& leaf, const Identity& identity,
                                   Fd held = {});

 private:
  mode_t type_;
};

}  // namespace shmwarden
