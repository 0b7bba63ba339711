#include "tracker/core/registry.h"

#include <algorithm>

#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

// Longer than the time between two of the tracker's looks for expected objects.
constexpr Duration kBlindSlack = 3s;

}  // namespace

Lookup Registry::LookAt(const Resource& resource, Identity::Scheme scheme) {
  return host_.Identify(resource.kind, resource.name, scheme);
}

bool Registry::IsThere(const Resource& resource, const Identity& identity) {
  return LookAt(resource, identity.scheme).Shows(identity);
}

Resource* Registry::FindAlias(const ObjectName& object, const Identity& identity) {
  if (!identity.known()) return nullptr;
  for (Resource* lookalike : table_.FindLookalikes(object, identity)) {
    if (host_.NameOneObject(lookalike->object(), object)) return lookalike;
  }
  return nullptr;
}

Resource* Registry::FindExpectedAlias(const ObjectName& object) {
  if (expected_.empty()) return nullptr;
  const std::string stem(StemOf(object.kind, object.name));
  for (auto next = expected_.lower_bound({stem, 0}); next != expected_.end() && next->first == stem;
       ++next) {
    Resource* resource = table_.Find(next->second);
    if (resource != nullptr && !resource->identity.known() &&
        host_.NameOneObject(resource->object(), object) &&
        host_.FindExpected(resource->kind, resource->name)) {
      return resource;
    }
  }
  return nullptr;
}

Registry::Records Registry::FindRecords(const ObjectName& object) {
  Resource* named = table_.Find(object.kind, object.name);
  const Identity recorded = named != nullptr ? named->identity : Identity();
  const Lookup lookup = host_.Identify(object.kind, object.name, recorded.scheme);
  if (recorded.known() && !lookup.RulesOut(recorded)) return {named};
  Resource* alias = FindAlias(object, lookup.identity);
  Resource* stale = recorded.known() ? std::exchange(named, nullptr) : nullptr;
  if (named == nullptr && lookup.identity.known()) named = FindExpectedAlias(object);
  if (alias == nullptr) return {named, stale};
  // Left standing, an expected resource would take the object once the alias had gone, and would
  // not have heard what was said of it.
  return {alias, named != nullptr ? named : stale};
}

Resource* Registry::Find(const ObjectName& object) {
  const Records records = FindRecords(object);
  return records.current != nullptr ? records.current : records.stale;
}

Resource* Registry::RefreshAndFind(const ObjectName& object) {
  const Records records = FindRecords(object);
  if (records.stale != nullptr) Drop(*records.stale);
  return records.current;
}

Result<Resource*> Registry::Match(const Mention& mention) {
  Resource* named = table_.Find(mention.object.kind, mention.object.name);
  if (named != nullptr && named->identity.known()) {
    if (IsSameObject(*named, mention.identity)) return named;
    // Two clients can write their records in the opposite order to their creates.
    if (IsThere(*named, named->identity)) {
      return Error{kNotFound, Describe(mention.object) + " has since been replaced"};
    }
    Drop(*std::exchange(named, nullptr));
  }
  // What a client expects may have come before its message is read.
  const Identity present =
      mention.identity.known()
          ? mention.identity
          : host_.Identify(mention.object.kind, mention.object.name, {}).identity;
  if (Resource* alias = FindAlias(mention.object, present)) return alias;
  if (named == nullptr && present.known()) named = FindExpectedAlias(mention.object);
  if (named != nullptr && mention.identity.known()) table_.SetIdentity(*named, mention.identity);
  return named;
}

void Registry::Respell(Resource& resource, const ObjectName& spelling) {
  if (resource.kind == spelling.kind && resource.name == spelling.name) return;
  const bool would_ignore_a_lock =
      resource.owner != nullptr && HeedsLocks(resource.kind) && !HeedsLocks(spelling.kind);
  if (would_ignore_a_lock && !IsGone(resource)) return;
  const Resource* in_the_way = table_.Find(spelling.kind, spelling.name);
  if (in_the_way == nullptr || in_the_way == &resource) table_.Respell(resource, spelling);
}

Resource& Registry::Add(const Mention& mention) {
  Resource& resource = table_.AddResource({.name = mention.object.name,
                                           .origin = mention.origin,
                                           .identity = mention.identity,
                                           .registered = mention.time,
                                           .kind = mention.object.kind});
  NoteExpected(resource);
  return resource;
}

void Registry::NoteExpected(const Resource& resource) {
  if (!resource.identity.known())
    expected_.emplace(StemOf(resource.kind, resource.name), resource.id);
}

bool Registry::IsSameObject(Resource& resource, const Identity& identity) {
  if (!resource.identity.known()) {
    if (identity.known()) table_.SetIdentity(resource, identity);
    return true;
  }
  if (resource.identity.scheme == identity.scheme) return resource.identity == identity;
  // They cannot be compared, but they are one object if both are there now.
  return IsThere(resource, resource.identity) && (!identity.known() || IsThere(resource, identity));
}

bool Registry::IsGone(const Resource& resource) {
  return resource.identity.known() &&
         LookAt(resource, resource.identity.scheme).RulesOut(resource.identity);
}

bool Registry::DropIfGone(Resource& resource) {
  if (!IsGone(resource)) return false;
  Drop(resource);
  return true;
}

void Registry::DropGoneOf(const Process& process) {
  std::vector<RowId> ids;
  for (const Resource* resource : process.owned.all()) ids.push_back(resource->id);
  for (const auto& [resource, count] : process.holds) ids.push_back(resource->id);
  for (const RowId id : ids) {
    // A removal that is under way still needs its record.
    if (Resource* resource = table_.Find(id); resource != nullptr && !IsDue(*resource))
      DropIfGone(*resource);
  }
}

void Registry::Drop(Resource& resource) {
  listener_.Announce("gone", resource, nullptr);
  table_.Erase(resource, true);
}

bool Registry::Bind(Resource& resource) {
  if (resource.identity.known()) return true;
  const std::optional<Host::Found> found = host_.FindExpected(resource.kind, resource.name);
  if (!found) return false;
  const bool is_dated = found->born != SystemTime();
  const SystemTime born = is_dated ? found->born : found->first_trace;
  if (born < resource.registered) {
    if (is_dated) return false;
    // Its next use would hide its age, so what we have seen of it must last.
    if (resource.owner != nullptr && !resource.kept)
      table_.SetKept(resource, true, Doubt::kBirthUnknown);
  }
  if (blind_since_ && born - kBlindSlack > std::max(*blind_since_, resource.registered))
    return false;
  // What came is on record under another spelling, and so is someone else's.
  if (FindAlias(resource.object(), found->identity) != nullptr) return false;
  table_.SetIdentity(resource, found->identity);
  return true;
}

void Registry::BindExpected() {
  std::erase_if(expected_, [&](const auto& entry) {
    Resource* resource = table_.Find(entry.second);
    return resource == nullptr || Bind(*resource);
  });
}

void Registry::FindExpected() {
  for (const auto& [id, resource] : table_.resources()) NoteExpected(resource);
}

}  // namespace shmwarden
