#include "libclient/objects/object.h"

#include <unistd.h>

#include "common/base/text.h"
#include "libclient/link/notice.h"
#include "libclient/objects/early_removal.h"

namespace shmwarden {

Status Object::Open(Opening opening, const OpenOptions& options, const Claim& claim) {
  const Result<bool> created = OpenTracked(opened_, opening, options, claim);
  SHMWARDEN_TRY(created);
  created_ = *created;
  attached_ = !created_;
  if (created_ && TellIfUntracked()) untracked_maker_ = getpid();
  Status mapped = Map(options.size);
  if (!mapped.ok()) created_ ? (void)Remove() : Close();
  return mapped;
}

Status Object::OpenReadOnly(uint64_t least_size) {
  if (ops_.traits.needs_writing) {
    return Error{kBadRequest, Concat("every use changes ", Describe(opened_.object),
                                     ", so it cannot be attached read-only")};
  }
  opened_.is_read_only = true;
  return Open(Opening::kAttach, {.size = least_size}, {});
}

Status Object::Map(uint64_t least_size) {
  SHMWARDEN_TRY(ops_.Map(opened_));
  if (!ops_.traits.has_fixed_size || opened_.size >= least_size) return {};
  return Error{kBadRequest, Concat(Describe(opened_.object), " has size ", opened_.size,
                                   ", less than the ", least_size, " asked for")};
}

void Object::Close() {
  if (std::exchange(attached_, false)) ReportDetach(opened_.object, opened_.identity);
}

Status Object::Remove() {
  SHMWARDEN_TRY(RemoveTracked(opened_.object, opened_.identity));
  attached_ = false;
  return {};
}

Result<bool> Object::RemoveIfOwner() {
  if (!created_) return false;
  const Result<Standing> standing = AskStanding(opened_.object, opened_.identity);
  const bool is_unknown = !standing.ok() || *standing == Standing::kUnknown;
  if (!is_unknown || untracked_maker_ != getpid()) {
    SHMWARDEN_TRY(standing);
    if (*standing != Standing::kOursAlone) return false;
  }
  SHMWARDEN_TRY(RemoveWithContents(opened_.object, opened_.identity));
  attached_ = false;
  return true;
}

Object::~Object() { ops_.Unmap(opened_); }

}  // namespace shmwarden
