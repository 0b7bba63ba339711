// Drives the core as the server does, with a fake host and a store in memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/stored_flags.h"
#include "tests/unit/checks.h"
#include "tests/unit/fake_host.h"
#include "tracker/core/core.h"
#include "tracker/store/store.h"

namespace shmwarden {

// The stored bits are a short way for a test to say which fields are true.
using enum stored::Flag;
using Lines = std::vector<std::string>;

inline constexpr ProcessKey kMain{100, 1};
inline constexpr ProcessKey kWorker{101, 2};
inline constexpr ProcessKey kStranger{200, 3};
inline constexpr ProcessKey kOther{300, 4};
inline constexpr JobId kMainJob = MakeJobId(kMain.pid, 1);
inline constexpr uint64_t kFirstImage = 1;

class CoreFixture : public testing::Test {
 protected:
  static constexpr size_t kAllErasures = SIZE_MAX;

  void TearDown() override { table().CheckInvariants(); }

  // A change about the segment that is under that name now.
  template <typename Op>
  Op About(const std::string& name, Lifetime lifetime = Lifetime::kDefault, uint16_t flags = 0) {
    Op change{.object = {Kind::kShm, name}};
    if constexpr (requires { change.identity; }) {
      if (const auto found = host_.FindExpected(Kind::kShm, name))
        change.identity = found->identity;
    }
    if constexpr (requires { change.lifetime; }) change.lifetime = lifetime;
    if constexpr (requires { change.terms; }) change.terms = stored::TermsOf(lifetime, flags);
    if constexpr (std::same_as<Op, op::Register>) {
      change.made = Has(flags, kMade);
      change.or_attach = Has(flags, kOrAttach);
      change.expected = Has(flags, kExpected);
    }
    return change;
  }
  // Fails the test if the message is refused.
  void Send(const ProcessKey& sender, const Change& change);
  void Join(const ProcessKey& process, JobId job, uint16_t flags = 0, uint64_t image = kFirstImage);
  // kMain and kWorker join kMainJob.
  void StartJob(uint16_t flags = 0);
  void Create(const ProcessKey& creator, const std::string& name,
              Lifetime lifetime = Lifetime::kDefault, uint16_t flags = 0);
  Status Claim(const ProcessKey& claimant, const std::string& name, uint16_t flags = 0);
  void Attach(const ProcessKey& attacher, const std::string& name);
  void Unregister(const ProcessKey& sender, const std::string& name);
  void Detach(const ProcessKey& sender, const std::string& name);
  void Unlink(const std::string& name) { host_.objects.erase(name); }
  void Die(const ProcessKey& process);
  // kMain and kWorker die, and their job's file is seen to be free.
  void EndJob();

  // Removes all that is due. Returns "NAME CAUSE" for each object removed, sorted.
  Lines Reclaim();
  void Commit(size_t leisurely = kAllErasures);
  // A new core, from what has been committed.
  void Restart();

  const Table& table() { return core_->table(); }
  bool IsListed(const std::string& name) { return table().Find(Kind::kShm, name) != nullptr; }
  // Throws if there is none.
  const Resource& RecordOf(const std::string& name);
  // 0 if it has only attachers.
  int32_t OwnerOf(const std::string& name);

  FakeHost host_;
  std::unique_ptr<Core> core_ = std::make_unique<Core>(host_, host_);
  std::unique_ptr<Store> store_ = Must(Store::Open(Store::kInMemory));
};

}  // namespace shmwarden
