// A world of named objects and no system, for the core's tests.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "tracker/core/host.h"

namespace shmwarden {

// Objects of all kinds share one space of names.
class FakeHost final : public Host, public Listener {
 public:
  // Replaces whatever had that name.
  Identity Make(const std::string& name, SystemTime born = {}) {
    const Identity identity{.high = ++serial_, .scheme = Identity::Scheme::kHandle};
    objects[name] = {name, identity, born};
    return identity;
  }

  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) override {
    if (cannot_tell) return {};
    std::optional<Found> found = FindExpected(kind, name);
    if (!found) return {.presence = Lookup::kGone};
    if (scheme != Identity::Scheme::kNone) found->identity.scheme = scheme;
    return {Lookup::kPresent, found->identity};
  }

  std::optional<Found> FindExpected(Kind, const std::string& name) override {
    const auto found = objects.find(Unalias(name));
    return found == objects.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<Found> FindIntended(const op::Intend& intent, int32_t) override {
    return FindExpected(intent.object.kind, intent.object.name);
  }

  bool NameOneObject(const ObjectName& one, const ObjectName& other) override {
    return one.name != other.name && Unalias(one.name) == Unalias(other.name);
  }

  bool HasEnded(const ProcessKey& process) override { return ended.contains(process); }
  bool IsInTree(const ProcessKey&, JobId) override { return false; }
  bool MayHaveWorkers(const ProcessKey&, JobId) override { return has_workers; }
  std::string CommandOf(const ProcessKey& process) override { return Concat("pid", process.pid); }
  void Watch(const ProcessKey& process) override { watched.insert(process); }
  void KillOrphans(JobId job) override { killed.push_back(job); }
  void Announce(std::string_view event, const Resource& resource, const Process*) override {
    events.push_back(Concat(event, ' ', resource.name));
  }

  std::map<std::string, Found> objects;
  std::map<std::string, std::string> aliases;  // Other names for those in `objects`.
  std::set<ProcessKey> ended;
  bool has_workers = true;
  bool cannot_tell = false;

  std::set<ProcessKey> watched;
  std::vector<JobId> killed;
  std::vector<std::string> events;

 private:
  std::string Unalias(const std::string& name) const {
    return aliases.contains(name) ? aliases.at(name) : name;
  }

  uint64_t serial_ = 0;
};

}  // namespace shmwarden
