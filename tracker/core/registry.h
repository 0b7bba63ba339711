// Ties records to the objects that they stand for. Names are reused, and a message may be read long
// after it was written, so a record is never trusted for its name alone.
//
// One object has one record, or it could have two owners, and the first to die would take it from
// the other. Spellings that differ only in form share a key. The rest, such as a System V key and
// its id or a path through a bind mount, are aliases: they are found by their identity.
//
// An expected resource is one that was registered before its object existed. It has no identity
// until it is bound to the first object that appears under its name. So it cannot be found by its
// identity, and an alias finds it by its stem.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "tracker/core/host.h"
#include "tracker/core/table.h"

namespace shmwarden {

class Registry {
 public:
  // What a message says of its object.
  struct Mention {
    const ObjectName& object;
    const Identity& identity;  // Unknown only if the object is expected.
    const std::string& origin;
    SystemTime time;  // When it was registered, or the earliest that an expected one can be born.
  };

  Registry(Table& table, Host& host, Listener& listener)
      : table_(table), host_(host), listener_(listener) {}

  // The record of that object, or null. It may be of a predecessor that has gone.
  Resource* Find(const ObjectName& object);
  // The same, but the record of an object that has gone is dropped and not returned.
  Resource* RefreshAndFind(const ObjectName& object);
  // The record of that very object, or null if it has none. A predecessor's is dropped on the way.
  // Fails if the message is itself about a predecessor.
  Result<Resource*> Match(const Mention& mention);
  // For an object that Match found no record of.
  Resource& Add(const Mention& mention);
  // The record that has that identity under another key, or null.
  Resource* FindAlias(const ObjectName& object, const Identity& identity);
  // For an owner's spelling: lists the resource, and in the end removes it, by that name and as
  // that kind. But a lock that an earlier owner relied on stays heeded.
  void Respell(Resource& resource, const ObjectName& spelling);
  // An expected resource takes the identity.
  bool IsSameObject(Resource& resource, const Identity& identity);

  // Whether its object is gone or replaced, beyond doubt.
  bool IsGone(const Resource& resource);
  // For a record whose object is known to have gone.
  void Drop(Resource& resource);
  // Drops the record if its object has gone, and says so.
  bool DropIfGone(Resource& resource);
  // The same for all that a live process owns or holds.
  void DropGoneOf(const Process& process);

  // Says whether the resource has an identity now.
  bool Bind(Resource& resource);
  void BindExpected();
  // After loading.
  void FindExpected();
  // Nobody was watching after `time`, so what was born later may be a stranger's.
  void SetBlindSince(std::optional<SystemTime> time) { blind_since_ = time; }

 private:
  struct Records {
    Resource* current = nullptr;
    Resource* stale = nullptr;  // It has the name, and what is there is not its object.
  };

  Records FindRecords(const ObjectName& object);
  // The expected resource whose name, under another key, leads to that object. It may be null.
  Resource* FindExpectedAlias(const ObjectName& object);
  void NoteExpected(const Resource& resource);
  Lookup LookAt(const Resource& resource, Identity::Scheme scheme);
  bool IsThere(const Resource& resource, const Identity& identity);

  Table& table_;
  Host& host_;
  Listener& listener_;
  // By stem. Some may have been bound or erased since.
  std::set<std::pair<std::string, RowId>> expected_;
  std::optional<SystemTime> blind_since_;
};

}  // namespace shmwarden
