#include "tracker/core/rulings.h"

#include <utility>

#include "tracker/core/rules.h"

namespace shmwarden {

void Rulings::SetFate(Resource& resource, Fate fate) {
  resource.terms.ruling.fate = fate;
  table_.SetKept(resource, Stays(fate));
  table_.Touch(resource);
  sparing_.Count();
}

void Rulings::ReclaimAnyway(Resource& resource, JobId run) {
  if (resource.kept || IsOnlyRuled(resource)) return;
  // Nobody has listed what is in a directory, and a count is its program's own affair.
  resource.terms = {.lifetime = Lifetime::kJob,
                    .seen = true,
                    .ruling = {.is_listed = resource.kind == Kind::kDir}};
  resource.left = false;
  table_.SetOwner(resource, resource.owner, &table_.OpenRun(run));
  SetFate(resource, resource.owner->ended() ? Fate::kWithRun : Fate::kWithRunOrKill);
}

void Rulings::NoteLeaving(const Process& process) {
  for (Resource* resource : process.owned.all()) {
    if (resource->terms.ruling.fate == Fate::kWithRunOrKill && !resource->kept)
      SetFate(*resource, Fate::kWithRun);
  }
}

void Rulings::NoteDeath(Process& process) {
  // Without a job file, nothing says which other processes are working with it.
  if (process.job->has_no_file) return;
  for (Resource* resource : std::vector(process.owned.all())) {
    if (resource->terms.ruling.fate != Fate::kWithRunOrKill || resource->kept) continue;
    resource->terms.ruling.fate = Fate::kWithJob;
    table_.SetOwner(*resource, &process, process.job);
  }
}

void Rulings::Spare(Resource& resource) {
  if (!resource.kept) SetFate(resource, Fate::kSpared);
}

void Rulings::GuardIfLeft(Resource& resource, const Ruling& guard) {
  Ruling& ruling = resource.terms.ruling;
  if (!IsOnlyRuled(resource) || resource.doubt != Doubt::kNone || ruling.fate != Fate::kLeft)
    return;
  const Fate fate = guard.fate == Fate::kSpared ? Fate::kSpared : Fate::kLeft;
  if (fate == Fate::kLeft && std::exchange(ruling.is_saved, true)) return;
  SetFate(resource, fate);
}

void Rulings::SpareDirectoriesAbove(const ObjectName& object, Which which) {
  if (!IsNamedByPath(object.kind)) return;
  std::string_view path = object.name;
  while (!(path = path.substr(0, path.rfind('/'))).empty()) {
    Resource* outer = table_.Find(Kind::kDir, path);
    if (outer == nullptr || !IsOnlyRuled(*outer) || outer->doubt != Doubt::kNone) continue;
    const Ruling& ruling = outer->terms.ruling;
    if (ruling.fate != Fate::kKept && (which == Which::kAll || ruling.is_listed))
      SetFate(*outer, Fate::kSpared);
  }
}

void Rulings::PassTo(Resource& resource, Process& heir) {
  SHMWARDEN_CHECK(AwaitsNextCreate(resource));
  table_.SetOwner(resource, &heir, heir.job);
  sparing_.Count();
}

}  // namespace shmwarden
