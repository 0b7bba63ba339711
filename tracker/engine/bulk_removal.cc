#include "tracker/engine/bulk_removal.h"

#include <atomic>
#include <vector>

namespace shmwarden {
namespace {

class SharedWork {
 public:
  SharedWork(const Table& table, std::span<const Due> dues) : items_(dues.size()) {
    for (size_t index = 0; index < dues.size(); ++index) {
      items_[index].resource = table.Find(dues[index].resource);
      items_[index].grounds = GroundsOf(*items_[index].resource);
      SHMWARDEN_CHECK(Gate::AsksNothingOf(*items_[index].resource));
    }
  }

  // On either thread. False if there is nothing more to take.
  bool RemoveOne(Gate& gate) {
    const size_t index = is_stopped_ ? items_.size() : taken_++;
    if (index >= items_.size()) return false;
    Item& item = items_[index];
    item.removal = gate.Pass(Gate::TargetOf(*item.resource), item.grounds);
    // Each of those holds a descriptor.
    if (item.removal.rest) Stop();
    item.is_done = true;
    return true;
  }

  void Stop() { is_stopped_ = true; }
  bool IsDone(size_t index) const { return index < items_.size() && items_[index].is_done; }
  Removal TakeRemoval(size_t index) { return std::move(items_[index].removal); }

 private:
  struct Item {
    const Resource* resource = nullptr;
    Grounds grounds = Grounds::kUnwitnessed;
    Removal removal;
    std::atomic<bool> is_done = false;
  };

  std::vector<Item> items_;
  std::atomic<size_t> taken_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace

size_t RemoveInBulk(Core& core, const EngineInputs& inputs, std::span<const Due> dues,
                    SteadyTime deadline, const std::function<void(const Due&, Removal)>& conclude) {
  SharedWork work(core.table(), dues);
  size_t concluded = 0;
  const auto conclude_done = [&] {
    for (; work.IsDone(concluded); ++concluded)
      conclude(dues[concluded], work.TakeRemoval(concluded));
  };
  inputs.side_by_side(
      [&] {
        for (Gate gate(core, inputs.objects); work.RemoveOne(gate);) {
          conclude_done();
          if (inputs.clock.Steady() >= deadline) work.Stop();
        }
      },
      [&] {
        for (Gate gate(core, inputs.objects); work.RemoveOne(gate);) {
        }
      });
  conclude_done();
  return concluded;
}

}  // namespace shmwarden
