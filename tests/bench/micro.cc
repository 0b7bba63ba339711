// The C interface, the codec, the core and the store, each alone. Run it through scripts/bench.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include "common/base/text.h"
#include "schema/codec.h"
#include "schema/journal_format.h"
#include "shmwarden/shmwarden.h"
#include "tracker/core/core.h"
#include "tracker/store/store.h"

namespace shmwarden {
namespace {

constexpr ProcessKey kSender{4312, 1};

op::Register RegisterOf(int64_t number) {
  return {{Kind::kShm, Concat("/psm_", number)},
          {static_cast<uint64_t>(number), 1, 1, Identity::Scheme::kHandle}};
}

// A world in which every object has been removed by the time that anyone looks.
struct EmptyHost final : Host, Listener {
  Lookup Identify(Kind, const std::string&, Identity::Scheme) override { return {Lookup::kGone}; }
  bool NameOneObject(const ObjectName&, const ObjectName&) override { return false; }
  std::optional<Found> FindExpected(Kind, const std::string&) override { return {}; }
  std::optional<Found> FindIntended(const op::Intend&, int32_t) override { return {}; }
  bool HasEnded(const ProcessKey&) override { return false; }
  bool IsInTree(const ProcessKey&, JobId) override { return false; }
  bool MayHaveWorkers(const ProcessKey&, JobId) override { return true; }
  std::string CommandOf(const ProcessKey&) override { return "bench"; }
  void Watch(const ProcessKey&) override {}
  void KillOrphans(JobId) override {}
  void Announce(std::string_view, const Resource&, const Process*) override {}
};

void AbiRegisterAndUnregister(benchmark::State& state) {
  const std::string name = Concat("/bench-", getpid());
  shmwarden_object* object = nullptr;
  shmwarden_open(SHMWARDEN_SHM, name.c_str(), SHMWARDEN_CREATE, 1, SHMWARDEN_DEFAULT, &object);
  while (state.KeepRunning()) {
    if (shmwarden_register(SHMWARDEN_SHM, name.c_str(), SHMWARDEN_AS_CREATOR, {}) != 0 ||
        shmwarden_unregister(SHMWARDEN_SHM, name.c_str()) != 0) {
      state.SkipWithError(shmwarden_last_error());
    }
  }
  shmwarden_remove(object);
  shmwarden_close(object);
}
BENCHMARK(AbiRegisterAndUnregister)->UseRealTime();

void AbiCreateAndRemove(benchmark::State& state) {
  const std::string name = Concat("/bench-", getpid());
  while (state.KeepRunning()) {
    shmwarden_object* object = nullptr;
    shmwarden_open(SHMWARDEN_SHM, name.c_str(), SHMWARDEN_CREATE, 4096, SHMWARDEN_DEFAULT, &object);
    if (shmwarden_remove(object) != 0) state.SkipWithError(shmwarden_last_error());
    shmwarden_close(object);
  }
}
BENCHMARK(AbiCreateAndRemove)->UseRealTime();

void CodecRequest(benchmark::State& state) {
  const Request request{RegisterOf(1), 0, "1"};
  Request decoded;
  while (state.KeepRunning())
    benchmark::DoNotOptimize(DecodeRequest(EncodeRequest(request), decoded));
}
BENCHMARK(CodecRequest);

void CodecJournalRecord(benchmark::State& state) {
  const Change message = RegisterOf(1);
  journal::Buffer buffer;
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(
        journal::Decode({buffer.data(), journal::Encode(message, {}, 0, buffer)}, 0));
  }
}
BENCHMARK(CodecJournalRecord);

// Beside that many other resources.
void CoreRegisterAndUnregister(benchmark::State& state) {
  EmptyHost host;
  Core core(host, host);
  for (int64_t number = 1; number <= state.range(0); ++number) {
    (void)core.Apply({static_cast<int32_t>(number % 1000 + 1), 2}, RegisterOf(number), {});
  }
  const Change added = RegisterOf(0);
  const Change dropped = op::Unregister{RegisterOf(0).object};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(core.Apply(kSender, added, {}));
    benchmark::DoNotOptimize(core.Apply(kSender, dropped, {}));
  }
}
BENCHMARK(CoreRegisterAndUnregister)->Arg(0)->Arg(500'000);

// Of that many rows.
void StoreCommit(benchmark::State& state) {
  EmptyHost host;
  Core core(host, host);
  for (int64_t number = 0; number < state.range(0); ++number)
    (void)core.Apply(kSender, RegisterOf(number), {});
  const std::string path = Concat("/dev/shm/bench-", getpid(), ".db");
  Result<std::unique_ptr<Store>> store = Store::Open(path);
  std::vector<ResourceRow> rows;
  for (const auto& [id, resource] : core.table().resources()) rows.push_back(resource);
  Batch batch;
  for (const ResourceRow& row : rows) batch.resources.push_back(&row);
  int64_t round = 0;
  while (state.KeepRunning()) {
    ++round;
    for (ResourceRow& row : rows) row.registered = SystemTime(Duration(round));
    if (!store.ok() || !(*store)->Commit(batch).ok()) state.SkipWithError("failed");
  }
  state.SetItemsProcessed(round * state.range(0));
  for (const char* suffix : {"", "-wal"}) unlink((path + suffix).c_str());
}
BENCHMARK(StoreCommit)->Arg(1)->Arg(1000);

}  // namespace
}  // namespace shmwarden
