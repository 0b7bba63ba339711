#include "tracker/server/system_host.h"

#include <unistd.h>

#include "libclient/posix/objects.h"
#include "tracker/os/in_use.h"

namespace shmwarden {

Lookup SystemHost::Identify(Kind kind, const std::string& name, Identity::Scheme scheme) {
  return shmwarden::Identify(kind, name, scheme);
}

std::optional<Host::Found> SystemHost::FindExpected(Kind kind, const std::string& name) {
  const Result<ObjectFacts> facts = Inspect(kind, name);
  if (!facts.ok() || facts->uid != geteuid()) return std::nullopt;
  return Found{name, facts->identity, facts->born};
}

std::optional<Host::Found> SystemHost::FindIntended(const Message& intent, int32_t pid) {
  const std::optional<Intended> found = shmwarden::FindIntended(intent, pid);
  if (!found) return std::nullopt;
  return Found{found->name, found->facts.identity, found->facts.born};
}

}  // namespace shmwarden
