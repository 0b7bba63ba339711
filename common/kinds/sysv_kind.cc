#include "common/kinds/sysv_kind.h"

#include <unistd.h>

#include "common/base/text.h"

namespace shmwarden {
namespace {

std::optional<int32_t> SysvKeyOf(std::string_view name) {
  const bool hex = name.starts_with("0x") || name.starts_with("0X");
  const auto key = hex ? ParseNumber<int64_t>(name.substr(2), 16) : ParseNumber<int64_t>(name);
  if (!key || *key < INT32_MIN || *key > UINT32_MAX) return std::nullopt;
  return static_cast<int32_t>(*key);
}

std::optional<int32_t> SysvIdOf(std::string_view name) {
  if (!name.starts_with("id:")) return std::nullopt;
  const auto id = ParseNumber<int32_t>(name.substr(3));
  return id && *id >= 0 ? id : std::nullopt;
}

bool SaysGone(int failure) { return failure == ENOENT || failure == EINVAL || failure == EIDRM; }

}  // namespace

std::string SysvKeyName(int32_t key) { return "0x" + Hex(static_cast<uint32_t>(key), 8); }
std::string SysvIdName(int32_t id) { return Concat("id:", id); }

Result<std::string> SysvKind::Normalize(std::string_view name) const {
  if (const auto id = SysvIdOf(name)) return SysvIdName(*id);
  const auto key = SysvKeyOf(name);
  if (!key) return BadName(name, "is neither a key, such as 0x1f90 or 8080, nor id:NUMBER");
  if (*key == IPC_PRIVATE) return BadName(name, "is IPC_PRIVATE; name such an object as id:NUMBER");
  return SysvKeyName(*key);
}

// An id carries a sequence number, so a successor under the same key has another.
Identity SysvKind::IdentityFrom(const Facts& facts) {
  return {.high = static_cast<uint64_t>(facts.id) << 32 | static_cast<uint32_t>(facts.key),
          .low = facts.size,
          .extra = static_cast<uint32_t>(facts.creator_pid.value_or(0)),
          .scheme = Identity::Scheme::kSysv};
}

std::string SysvKind::NameFor(const Identity& identity) {
  SHMWARDEN_CHECK(identity.scheme == Identity::Scheme::kSysv);
  const auto key = static_cast<int32_t>(identity.high);
  return key != IPC_PRIVATE ? SysvKeyName(key)
                            : SysvIdName(static_cast<int32_t>(identity.high >> 32));
}

uint32_t SysvKind::UserOf(const ipc_perm& rights) {
  return rights.cuid == geteuid() ? rights.cuid : rights.uid;
}

ObjectFacts SysvKind::Summarize(const Facts& facts) {
  return {IdentityFrom(facts), facts.uid, facts.bytes, facts.bytes, facts.changed, facts.changed};
}

std::optional<SysvKind::Facts> SysvKind::StatIfThere(int id) const {
  std::optional<Facts> facts = id < 0 ? std::nullopt : StatId(id);
  if (!facts && SaysGone(errno)) errno = ENOENT;
  return facts;
}

std::optional<SysvKind::Facts> SysvKind::Stat(std::string_view name) const {
  if (const auto id = SysvIdOf(name)) return StatIfThere(*id);
  const int32_t key = SysvKeyOf(name).value_or(IPC_PRIVATE);
  SHMWARDEN_CHECK(key != IPC_PRIVATE);  // To get that key would create an object.
  return StatIfThere(Get(key, 0, 0));
}

Lookup SysvKind::Identify(const std::string& name, Identity::Scheme /*scheme*/) const {
  if (const auto facts = Stat(name)) return {Lookup::kPresent, IdentityFrom(*facts)};
  return {errno == ENOENT ? Lookup::kGone : Lookup::kCannotTell, {}};
}

Result<ObjectFacts> SysvKind::Inspect(const std::string& name, Identity::Scheme /*scheme*/) const {
  if (const auto facts = Stat(name)) return Summarize(*facts);
  return CannotSee(name);
}

std::optional<FoundObject> SysvKind::FindCreated(const UnconfirmedCreate& create) const {
  // System V stamps whole seconds.
  UnconfirmedCreate rounded = create;
  rounded.not_before = std::chrono::floor<std::chrono::seconds>(create.not_before);
  const auto fits = [&](const std::optional<Facts>& facts) {
    return facts && facts->uid == geteuid() && !facts->used &&
           facts->creator_pid.value_or(create.pid) == create.pid &&
           rounded.FitsBirth(facts->changed);
  };
  std::optional<Facts> found;
  if (!SysvIdOf(create.name)) {
    if (const auto facts = Stat(create.name); fits(facts)) found = facts;
  } else {
    // It had no name yet. Ids rise, so the last that fits is the one.
    for (const int id : AllIds()) {
      const auto facts = StatIfThere(id);
      if (fits(facts) && facts->key == IPC_PRIVATE && (!found || id > found->id)) found = facts;
    }
  }
  if (!found) return std::nullopt;
  return FoundObject{NameFor(IdentityFrom(*found)), Summarize(*found)};
}

Status SysvKind::Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const {
  std::string& name = opened.object.name;
  if (SysvIdOf(name)) return opened.Cannot("create", EEXIST);
  const int32_t key = SysvKeyOf(name).value_or(IPC_PRIVATE);
  const int flags = static_cast<int>(options.mode) | IPC_CREAT | IPC_EXCL;
  const auto make = [&] {
    opened.id = Get(key, options.size, flags);
    if (opened.id < 0) return false;
    if (key == IPC_PRIVATE) name = SysvIdName(opened.id);
    if (const auto facts = StatId(opened.id)) opened.identity = IdentityFrom(*facts);
    return true;
  };
  if (key != IPC_PRIVATE) return guard.MakeInPlace(make);
  name = SysvIdName(0);  // In an intent, any id stands for one that is not known yet.
  return guard.MakeNameless(make);
}

Status SysvKind::Attach(OpenObject& opened, const OpenOptions& /*options*/) const {
  const std::optional<Facts> facts = Stat(opened.object.name);
  if (!facts) return opened.Cannot("open");
  opened.id = facts->id;
  opened.identity = IdentityFrom(*facts);
  return {};
}

Status SysvKind::Map(OpenObject& opened) const {
  const std::optional<Facts> facts = StatIfThere(opened.id);
  if (!facts) return opened.Cannot("examine");
  opened.size = facts->size;
  return {};
}

Unlinked SysvKind::Unlink(const std::string& name, const Identity& identity) const {
  const std::optional<Facts> facts = Stat(name);
  if (facts && IdentityFrom(*facts) != identity) return Unlinked::kNotThere;
  if (facts && RemoveId(facts->id)) return Unlinked::kDone;
  return SaysGone(errno) ? Unlinked::kNotThere : Unlinked::kFailed;
}

Removal SysvKind::Remove(const Target& target, ParentCache& /*parents*/) const {
  const std::optional<Facts> facts = Stat(target.name);
  if (!facts) return Removal::Failed("IPC_STAT");
  if (IdentityFrom(*facts) != target.identity) return {};
  if (facts->uid != geteuid()) return Removal::NotOurs(facts->uid);

  std::function<void()> let_go = HoldMemory(facts->id);
  const Unlinked unlinked = Unlink(target.name, target.identity);
  if (unlinked == Unlinked::kDone) {
    Removal removal{.outcome = Removal::kRemoved, .bytes = facts->bytes};
    if (!let_go) return removal;
    removal.rest = [let_go] {
      let_go();
      return Status();
    };
    return removal;
  }
  Removal removal = unlinked == Unlinked::kFailed ? Removal::Failed("IPC_RMID") : Removal();
  if (let_go) let_go();
  return removal;
}

}  // namespace shmwarden
