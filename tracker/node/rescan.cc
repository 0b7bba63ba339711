#include "tracker/node/rescan.h"

#include "common/sys/file_identity.h"
#include "common/sys/tree.h"

namespace shmwarden {
namespace {

// Files are stamped by a clock that lags by up to a scheduler tick.
constexpr Duration kStampLag = 10ms;

Identity HandleAt(int parent, const std::string& leaf) {
  int mount = 0;
  return IdentityByFullHandle(parent, leaf.c_str(), &mount);
}

void RescanDirectory(const Fd& shm, const std::string& name, SystemTime blind_since,
                     const NodeObject& object, ObjectTable& table) {
  const auto add = [&](int parent, const std::string& leaf) {
    table.PutDirectory(HandleAt(parent, leaf), object.sharers);
  };
  object.sharers->directories = 0;
  add(shm.get(), name);
  if (HasChangedSince(shm.get(), name, blind_since, add))
    *object.sharers = {.spared = Spared::kChangedUnseen};
}

}  // namespace

bool HasChangedSince(int parent, const std::string& leaf, SystemTime since,
                     const std::function<void(int, const std::string&)>& each) {
  const auto is_as_it_was = [&](const struct statx& facts) {
    return ToSystemTime(facts.stx_ctime) < since - kStampLag;
  };
  const auto visit = [&](int at, const std::string& name, const struct statx& facts) {
    if (S_ISDIR(facts.stx_mode) && each) each(at, name);
    return !S_ISDIR(facts.stx_mode) || is_as_it_was(facts);
  };
  if (!WalkTree(parent, leaf, false, visit)) return true;
  const auto facts = PeekAt(parent, leaf.c_str());
  return !facts || !is_as_it_was(*facts);
}

void Rescan(const Fd& shm, SystemTime blind_since, const Recall& recall, ObjectTable& table) {
  SHMWARDEN_CHECK(table.all().empty());
  for (const std::string& name : ListAt(shm.get(), ".")) {
    const Identity identity = HandleAt(shm.get(), name);
    if (!identity.known() && errno == ENOENT) continue;
    const NodeObject* known = recall(name, identity);
    const NodeObject object =
        known != nullptr && known->identity == identity ? *known : NodeObject{identity};
    const auto facts = object.sharers && object.belongs_to_a_job() ? PeekAt(shm.get(), name.c_str())
                                                                   : std::nullopt;
    if (facts && S_ISDIR(facts->stx_mode)) RescanDirectory(shm, name, blind_since, object, table);
    table.Put(name, object);
  }
}

}  // namespace shmwarden
