#include "tracker/intake/storage_in_view.h"

#include "common/base/places.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

// Stored names were made for an earlier tracker's view and descriptors. This gives each row the
// name that is right for us, on its way to the core.
class RowsInView final : public RowSink {
 public:
  RowsInView(MountViews& views, RowSink& next) : views_(views), next_(next) {}

  void Restore(JobRow row) override { next_.Restore(std::move(row)); }
  void Restore(ProcessRow row) override;
  void Restore(ResourceRow row) override;
  void Restore(HoldRow row) override { next_.Restore(row); }

 private:
  // Says whether the name means what it did.
  bool Rename(RowId owner, ObjectName& object);

  MountViews& views_;
  RowSink& next_;
  std::map<RowId, ProcessKey> live_;
};

void RowsInView::Restore(ProcessRow row) {
  if (row.ending == Ending::kNone) live_[row.id] = row.key;
  if (row.intent && !Rename(row.id, row.intent->object) && !row.intent->identity.known())
    row.intent.reset();
  next_.Restore(std::move(row));
}

void RowsInView::Restore(ResourceRow row) {
  if (IsValid(row.kind) && IsNamedByPath(row.kind)) {
    ObjectName object = row.object();
    // If its view is out of reach, only its identity can say that the name means the same here.
    const bool is_ours =
        Rename(row.owner_id, object) ||
        (row.identity.known() &&
         OpsOf(row.kind).Identify(object.name, row.identity.scheme).Shows(row.identity));
    if (!is_ours) row.kind = Kind::kNone;
    row.name = std::move(object.name);
  }
  next_.Restore(std::move(row));
}

bool RowsInView::Rename(RowId owner, ObjectName& object) {
  if (!IsNamedByPath(object.kind)) return true;
  const bool was_plain = ViewPrefixOf(object.name).empty();
  object.name = std::string(PlainName(object.name));
  const auto process = live_.find(owner);
  if (process == live_.end() || views_.IsOfAnotherScope() || HasEnded(process->second))
    return was_plain;
  ObjectName theirs = object;
  if (!views_.Learn(process->second) || !views_.Translate(process->second, theirs).ok())
    return false;
  // A link that has been put into the path since then is not to be followed.
  if (PlainName(theirs.name) == object.name) object = std::move(theirs);
  return true;
}

}  // namespace

Result<Storage::Loaded> StorageInView::Load(RowSink& sink) {
  RowsInView rows(views_, sink);
  return storage_.Load(rows);
}

}  // namespace shmwarden
