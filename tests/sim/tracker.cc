#include "tests/sim/tracker.h"

#include "common/base/text.h"

namespace shmwarden::sim {
namespace {

constexpr const char* kJournalName = "journal";

void Require(bool holds, std::string_view subject, std::string_view fault) {
  if (!holds) throw Failure(Concat(subject, ' ', fault));
}

void RequireOk(const auto& outcome) {
  if (!outcome.ok()) throw Failure(outcome.error().message);
}

std::unique_ptr<Store> NewStore() {
  Result<std::unique_ptr<Store>> store = Store::Open(Store::kInMemory);
  RequireOk(store);
  return std::move(*store);
}

struct RowCounter final : RowSink {
  void Restore(JobRow) override { ++rows; }
  void Restore(ProcessRow) override { ++rows; }
  void Restore(ResourceRow) override { ++rows; }
  void Restore(HoldRow) override { ++rows; }
  size_t rows = 0;
};

}  // namespace

Tracker::Tracker(World& world) : world_(world), store_(NewStore()) { Crash(); }

void Tracker::Journal(const ProcessKey& sender, const Change& message) {
  journal_.push_back({sender, 0, message});
}

void Tracker::JobLine(JobId job, const WorkerChange& message) {
  journal_.push_back({{}, job, {}, message});
}

Status Tracker::Ask(const ProcessKey& sender, const RequestBody& message, const ProcessKey& heir) {
  CatchUp();
  Status status = message.index() == 2 ? core_->Transfer(sender, std::get<2>(message), heir)
                                       : core_->Apply(sender, std::get<1>(message), {});
  Commit(0);
  return status;
}

void Tracker::CatchUp() {
  for (; read_ < journal_.size(); ++read_) {
    const Entry& entry = journal_[read_];
    if (entry.job != 0) {
      core_->ApplyFromWorker(entry.job, entry.line, true, {});
    } else {
      (void)core_->Apply(entry.sender, entry.message, {});  // A journal gets no answer.
    }
  }
  for (const ProcessKey& process : std::set(watched_)) {
    if (!HasEnded(process)) continue;
    watched_.erase(process);
    core_->ProcessDied(process);
  }
  for (const JobId job : std::set(core_->table().unattended())) {
    if (!world_.JobLives(job)) core_->JobFileFreed(job);
  }
}

void Tracker::Reclaim(size_t most) {
  CatchUp();
  for (std::optional<Due> due; most > 0 && (due = core_->NextDue()); --most) {
    const Resource& resource = *core_->table().Find(due->resource);
    const auto object = world_.objects.find(resource.name);
    if (object != world_.objects.end() && object->second.identity == resource.identity) {
      Require(world_.ShouldGo(object->second), resource.name,
              Concat("was wrongly deleted: ", NameOf(due->cause)));
      world_.objects.erase(object);
      ++reclaimed_;
    }
    core_->Gone(resource.id);
  }
}

void Tracker::Commit(size_t leisurely) {
  Batch batch = core_->CollectChanges(leisurely);
  if (!batch.empty()) Save(std::move(batch));
}

void Tracker::Save(Batch batch) {
  batch.cursors[kJournalName] = read_;
  RequireOk(store_->Commit(batch));
  core_->MarkSaved();
}

void Tracker::Crash() {
  watched_.clear();
  core_ = std::make_unique<Core>(static_cast<Host&>(*this), static_cast<Listener&>(*this));
  Result<Cursors> cursors = Cursors();
  core_->Load([&](RowSink& sink) { return (cursors = store_->Load(sink)).ok(); });
  RequireOk(cursors);
  read_ = (*cursors)[kJournalName];
}

void Tracker::LoseStore() {
  store_ = NewStore();
  core_->MarkNothingSaved();
  Save(core_->CollectChanges(0));
}

void Tracker::Audit() {
  Reclaim(SIZE_MAX);
  for (const auto& [name, object] : world_.objects) Compare(name, object);
}

void Tracker::Compare(const std::string& name, const Object& object) {
  Require(!world_.ShouldGo(object), name, "leaked");
  const Resource* record = core_->table().Find(Kind::kShm, name);
  const bool listed = record != nullptr && record->identity == object.identity;
  Require(listed == (object.registered || !object.users.empty()), name,
          listed ? "is listed" : "is not listed");
  if (!listed) return;

  std::set<ProcessKey> attachers;
  for (const Process* attacher : record->attachers) attachers.insert(attacher->key);
  Require(attachers == object.users, name, "has the wrong attachers");
  Require((record->owner != nullptr) == object.registered, name, "is wrongly owned or unowned");
  if (!object.registered) return;
  const auto owner = record->owner->ended() ? std::nullopt : std::optional(record->owner->key);
  Require(owner == object.owner, name, "has the wrong owner");
  Require(record->job_id == object.job, name, "is in the wrong job");
  Require(record->terms.lifetime == object.lifetime, name, "has the wrong lifetime");
  Require(record->kept == object.kept, name, object.kept ? "is not kept" : "is kept");
}

void Tracker::AuditEmpty() {
  Reclaim(SIZE_MAX);
  const Table& table = core_->table();
  while (!table.resources().empty()) {
    const Resource& resource = *table.Find(table.resources().begin()->first);
    Require(core_->DropIfGone(resource.id), resource.name, "stays listed though it is gone");
  }
  Commit(SIZE_MAX);
  RowCounter counter;
  RequireOk(store_->Load(counter));
  Require(counter.rows == 0, "the store", Concat("is left with ", counter.rows, " rows"));
}

Lookup Tracker::Identify(Kind, const std::string& name, Identity::Scheme) {
  const auto object = world_.objects.find(name);
  if (object == world_.objects.end()) return {.presence = Lookup::kGone};
  return {Lookup::kPresent, object->second.identity};
}

std::optional<Host::Found> Tracker::FindIntended(const op::Intend& intent, int32_t pid) {
  const auto object = world_.objects.find(intent.object.name);
  if (object == world_.objects.end() || object->second.interrupted_maker != pid)
    return std::nullopt;
  return Found{intent.object.name, object->second.identity};
}

}  // namespace shmwarden::sim
