#include "tracker/intake/loss_signs.h"

#include <unistd.h>

#include <utility>

#include "common/sys/process.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

bool IsRaised(const OwnedDir& journals, const std::string& leaf) {
  const auto facts = journals.Stat(leaf);
  return facts && facts->stx_mtime.tv_sec != 0;
}

}  // namespace

bool LossSigns::TakeNote(const ProcessKey& process) {
  std::string path = LossNotePath(LeafOf(scope_.path()), process);
  if (!Exists(path)) return false;
  spent_notes_.insert(std::move(path));
  return true;
}

bool LossSigns::HasRaisedFlag(const ProcessKey& process) const {
  return IsRaised(journals_, LossFlagNameOf(process));
}

void LossSigns::FinishFlag(const ProcessKey& process) {
  std::string leaf = LossFlagNameOf(process);
  if (journals_.Has(leaf)) spent_flags_.insert(std::move(leaf));
}

void LossSigns::RemoveSpent() {
  for (const std::string& path : std::exchange(spent_notes_, {})) unlink(path.c_str());
  for (const std::string& leaf : std::exchange(spent_flags_, {})) journals_.RemoveFile(leaf);
}

void RemoveStrayFlags(const OwnedDir& journals) {
  for (const std::string& leaf : journals.List()) {
    // In this order, since a client that lives can still raise it.
    const std::optional<ProcessKey> client = ClientOfLossFlag(leaf);
    if (client && HasEnded(*client) && !IsRaised(journals, leaf)) journals.RemoveFile(leaf);
  }
}

}  // namespace shmwarden
