// Creates and attaches, tracked so that a kill at any instant leaks nothing.
//
// The kind does the work, and this file puts it on record: an intent before the name exists, and a
// register after. Whatever becomes of the tracker, the create itself goes ahead. A create that
// finds its name taken has the tracker settle that name, and tries again if the object was due.
#pragma once

#include <cstdint>
#include <string>

#include "common/kinds/kind_ops.h"
#include "schema/changes.h"
#include "schema/queries.h"

namespace shmwarden {

enum class Opening : uint8_t { kCreate, kAttach, kCreateOrAttach };

// How a new object is to be owned.
struct Claim {
  Terms terms;
  std::string origin;
  JobId run = 0;  // As in op::Register.
};

// Puts the creates of `opened` on record. Its name must have been resolved.
class TrackedCreate final : public CreateGuard {
 public:
  TrackedCreate(OpenObject& opened, const Claim& claim, Opening opening = Opening::kCreate)
      : opened_(opened), claim_(claim), opening_(opening) {}

  Status GiveName(const Step& link) override;
  Status MakeInPlace(const Step& make) override;
  Status MakeNameless(const Step& make) override;
  Status MakeDraft(OpenObject& draft, const Step& make) override;
  void ForgetDraft(const OpenObject& draft) override;
  bool ClearName() override;
  void MakeRoom() override;

 private:
  Status UnderIntent(const Identity& known, const Step& step);

  OpenObject& opened_;
  const Claim& claim_;
  Opening opening_;
};

// Creates the object or attaches to it, and returns whether it created it. It maps nothing.
Result<bool> OpenTracked(OpenObject& opened, Opening opening, const OpenOptions& options,
                         const Claim& claim);

// Removes the name now, if it is still that object's, and tells the tracker.
Status RemoveTracked(const ObjectName& object, const Identity& identity);
// Tells the tracker that the name no longer stands for that object.
void ReportGone(const ObjectName& object, const Identity& identity);
// Gives back one attach.
void ReportDetach(const ObjectName& object, const Identity& identity);
// Whether the name is free, after the tracker has removed its object if that was due.
bool Settle(const op::Settle& request);

}  // namespace shmwarden
