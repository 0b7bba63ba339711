#include "tests/sim/machine.h"

namespace shmwarden::sim {

Lookup FakeHost::Identify(Kind kind, const std::string& name, Identity::Scheme /*scheme*/) {
  const auto object = world_.objects.find(PlaceOf(kind, name));
  if (object == world_.objects.end()) return {.presence = Lookup::kGone};
  return {Lookup::kPresent, object->second.identity};
}

bool FakeHost::NameOneObject(const ObjectName& one, const ObjectName& other) {
  const Place place = PlaceOf(one.kind, one.name);
  return place == PlaceOf(other.kind, other.name) && world_.objects.contains(place);
}

std::optional<Host::Found> FakeHost::FindIntended(const op::Intend& intent, int32_t pid) {
  const auto object = world_.objects.find(PlaceOf(intent.object.kind, intent.object.name));
  if (object == world_.objects.end() || object->second.interrupted_maker != pid)
    return std::nullopt;
  return Found{intent.object.name, object->second.identity};
}

void FakeEndings::Note(const Table& table, bool thorough, Endings& endings) {
  meanwhile_();
  const auto notices = [&] { return thorough || !chance_.OneIn(4); };
  std::erase_if(watched_, [&](const ProcessKey& process) {
    const bool reports = !world_.clients.contains(process) && notices();
    if (reports) Trace("  note the death of ", process.pid);
    if (reports) endings.deaths.push_back(process);
    return reports;
  });
  for (const auto& [key, process] : table.live()) {
    const auto client = world_.clients.find(key);
    const bool has_called_exec = client != world_.clients.end() && process->image != 0 &&
                                 process->image != client->second.image;
    if (has_called_exec && notices()) endings.execs.push_back({key, process->image});
  }
  for (const JobId job : table.unattended()) {
    if (world_.JobLives(job) || !notices()) continue;
    const bool file_is_lost = world_.jobs_without_files.contains(job);
    if (file_is_lost) world_.DoubtEverything();
    endings.jobs.push_back({job, file_is_lost});
  }
}

const Object* FakeObjects::Find(const Target& target) const {
  const auto object = world_.objects.find(PlaceOf(target.kind, target.name));
  const bool is_there =
      object != world_.objects.end() && object->second.identity == target.identity;
  return is_there ? &object->second : nullptr;
}

Use FakeObjects::ProbeUse(const Target& target) {
  meanwhile_();
  if (!reliable_ && chance_.OneIn(8)) return Use::kCannotTell;
  const Object* object = Find(target);
  return object != nullptr && (object->used_by_stranger || !object->users.empty()) ? Use::kInUse
                                                                                   : Use::kUnused;
}

Use FakeObjects::ProbeLocks(const Target& target, Duration /*grace*/) {
  meanwhile_();
  if (!reliable_ && chance_.OneIn(8)) return Use::kCannotTell;
  const Object* object = Find(target);
  return object != nullptr && object->locked_by_stranger ? Use::kInUse : Use::kUnused;
}

Removal FakeObjects::Remove(const Target& target, ParentCache& /*parents*/) {
  meanwhile_();
  clock_.Advance(chance_.Below(4) * 1ms);
  const auto object = world_.objects.find(PlaceOf(target.kind, target.name));
  if (object == world_.objects.end() || object->second.identity != target.identity) return {};
  Trace("  remove ", Describe(target.kind, target.name));
  Require(object->second.was_due_this_turn, Describe(target.kind, target.name),
          "was wrongly deleted");
  Require(object->second.was_free_this_turn, Describe(target.kind, target.name),
          "was deleted in use");
  if (!reliable_ && chance_.OneIn(8)) return {.outcome = Removal::kNotYet, .why = "no descriptors"};
  world_.objects.erase(object);
  ++removed_[target.kind];
  if (!chance_.OneIn(4)) return {.outcome = Removal::kRemoved};
  return {.outcome = Removal::kRemoved,
          .rest = [] { return Status(); },
          .rest_decides = chance_.OneIn(2)};
}

void FakeStorage::Lose() {
  store_ = std::move(*Store::Open(Store::kInMemory));
  emptied_ = true;
}

Result<Storage::Loaded> FakeStorage::Load(RowSink& sink) { return Loaded{*store_->Load(sink)}; }

Status FakeStorage::Commit(const Batch& batch) {
  meanwhile_();
  Trace(failing_ ? "  fail to commit" : "  commit");
  failures_ += failing_ ? 1 : 0;
  if (failing_) return Error{kStorage, "the disk is full"};
  const Status status = store_->Commit(batch);
  if (!status.ok()) throw Failure(status.error().message);
  meanwhile_();
  return {};
}

}  // namespace shmwarden::sim
