#include "tests/unit/core_fixture.h"

#include <algorithm>

namespace shmwarden {

Message CoreFixture::About(Op op, const std::string& name, Lifetime lifetime, uint16_t flags) {
  Message message{.op = op, .kind = Kind::kShm, .lifetime = lifetime, .flags = flags, .name = name};
  if (const auto found = host_.FindExpected(Kind::kShm, name)) message.identity = found->identity;
  return message;
}

void CoreFixture::Send(const ProcessKey& sender, const Message& message) {
  ASSERT_TRUE(Succeeded(core_->Apply(sender, message, {})));
}

void CoreFixture::Join(const ProcessKey& process, JobId job, uint16_t flags, uint64_t image) {
  Send(process, {.op = Op::kJoin, .flags = flags, .note = "train.py", .job = job, .image = image});
}

void CoreFixture::StartJob(uint16_t flags) {
  Join(kMain, kMainJob, flags);
  Join(kWorker, kMainJob);
}

void CoreFixture::Create(const ProcessKey& creator, const std::string& name, Lifetime lifetime,
                         uint16_t flags) {
  host_.Make(name);
  Send(creator, About(Op::kRegister, name, lifetime, flags | kMade));
}

Status CoreFixture::Claim(const ProcessKey& claimant, const std::string& name, uint16_t flags) {
  return core_->Apply(claimant, About(Op::kRegister, name, Lifetime::kDefault, flags), {});
}

void CoreFixture::Attach(const ProcessKey& attacher, const std::string& name) {
  Message message = About(Op::kRegister, name);
  message.role = Role::kAttacher;
  Send(attacher, message);
}

void CoreFixture::Unregister(const ProcessKey& sender, const std::string& name, uint16_t flags) {
  Send(sender, {.op = Op::kUnregister, .kind = Kind::kShm, .flags = flags, .name = name});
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
    Resource& resource = *table().Find(due->resource);
    if (host_.Identify(resource.kind, resource.name, resource.identity.scheme)
            .Shows(resource.identity)) {
      Unlink(resource.name);
      removed.push_back(Concat(resource.name, ' ', NameOf(due->cause)));
    }
    core_->Gone(resource);
  }
  std::sort(removed.begin(), removed.end());
  return removed;
}

void CoreFixture::Commit(size_t leisurely) {
  ASSERT_TRUE(Succeeded(store_->Commit(table().Changes(leisurely))));
  table().MarkSaved(leisurely);
}

void CoreFixture::Restart() {
  host_.watched.clear();
  core_ = std::make_unique<Core>(host_);
  ASSERT_TRUE(Succeeded(store_->Load(table())));
  core_->Resume();
}

Resource& CoreFixture::RecordOf(const std::string& name) {
  Resource* resource = table().Find(Kind::kShm, name);
  if (resource == nullptr) throw std::runtime_error(name + " has no record");
  return *resource;
}

int32_t CoreFixture::OwnerOf(const std::string& name) {
  const Process* owner = RecordOf(name).owner;
  return owner == nullptr ? 0 : owner->key.pid;
}

}  // namespace shmwarden
