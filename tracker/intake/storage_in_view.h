// A Storage whose rows come with the names that are right for this tracker.
#pragma once

#include "tracker/intake/mount_views.h"
#include "tracker/store/storage.h"

namespace shmwarden {

class StorageInView final : public Storage {
 public:
  StorageInView(Storage& storage, MountViews& views) : storage_(storage), views_(views) {}

  Result<Loaded> Load(RowSink& sink) override;
  Status Commit(const Batch& batch) override { return storage_.Commit(batch); }
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter) override {
    return storage_.History(filter);
  }
  bool TakeEmptied() override { return storage_.TakeEmptied(); }
  bool IsDurable() const override { return storage_.IsDurable(); }

 private:
  Storage& storage_;
  MountViews& views_;
};

}  // namespace shmwarden
