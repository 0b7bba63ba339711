#include "tests/unit/core_fixture.h"

#include <algorithm>

namespace shmwarden {

void CoreFixture::Send(const ProcessKey& sender, const Change& change) {
  ASSERT_TRUE(Succeeded(core_->Apply(sender, change, {})));
}

void CoreFixture::Join(const ProcessKey& process, JobId job, uint16_t flags, uint64_t image) {
  Send(process,
       op::Join{"train.py", job, image, 0, Has(flags, kWholeTree), Has(flags, kKillOrphans)});
}

void CoreFixture::StartJob(uint16_t flags) {
  Join(kMain, kMainJob, flags);
  Join(kWorker, kMainJob);
}

void CoreFixture::Create(const ProcessKey& creator, const std::string& name, Lifetime lifetime,
                         uint16_t flags) {
  host_.Make(name);
  Send(creator, About<op::Register>(name, lifetime, flags | kMade));
}

Status CoreFixture::Claim(const ProcessKey& claimant, const std::string& name, uint16_t flags) {
  return core_->Apply(claimant, About<op::Register>(name, Lifetime::kDefault, flags), {});
}

void CoreFixture::Attach(const ProcessKey& attacher, const std::string& name) {
  Send(attacher, About<op::Attach>(name));
}

void CoreFixture::Unregister(const ProcessKey& sender, const std::string& name) {
  Send(sender, op::Unregister{{Kind::kShm, name}});
}

void CoreFixture::Detach(const ProcessKey& sender, const std::string& name) {
  Send(sender, op::Detach{{Kind::kShm, name}});
}

void CoreFixture::Die(const ProcessKey& process) {
  host_.ended.insert(process);
  core_->ProcessDied(process);
}

void CoreFixture::EndJob() {
  Die(kMain);
  Die(kWorker);
  core_->JobFileFreed(kMainJob);
}

Lines CoreFixture::Reclaim() {
  Lines removed;
  while (const std::optional<Due> due = core_->NextDue()) {
    const Resource& resource = *table().Find(due->resource);
    if (host_.Identify(resource.kind, resource.name, resource.identity.scheme)
            .Shows(resource.identity)) {
      Unlink(resource.name);
      removed.push_back(Concat(resource.name, ' ', NameOf(due->cause)));
    }
    core_->Gone(resource.id);
  }
  std::sort(removed.begin(), removed.end());
  return removed;
}

void CoreFixture::Commit(size_t leisurely) {
  ASSERT_TRUE(Succeeded(store_->Commit(core_->CollectChanges(leisurely))));
  core_->MarkSaved();
}

void CoreFixture::Restart() {
  host_.watched.clear();
  core_ = std::make_unique<Core>(host_, host_);
  core_->Load([&](RowSink& sink) {
    Must(store_->Load(sink));
    return true;
  });
  table().CheckInvariants();
}

const Resource& CoreFixture::RecordOf(const std::string& name) {
  const Resource* resource = table().Find(Kind::kShm, name);
  if (resource == nullptr) throw std::runtime_error(name + " has no record");
  return *resource;
}

int32_t CoreFixture::OwnerOf(const std::string& name) {
  const Process* owner = RecordOf(name).owner;
  return owner == nullptr ? 0 : owner->key.pid;
}

}  // namespace shmwarden
