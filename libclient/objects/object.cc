#include "libclient/objects/object.h"

#include "common/base/text.h"

namespace shmwarden {

Status Object::Open(Opening opening, uint64_t size, const Claim& claim) {
  const Result<bool> created = OpenTracked(opened_, opening, {.size = size}, claim);
  SHMWARDEN_TRY(created);
  created_ = *created;
  attached_ = !created_;
  Status mapped = Map(size);
  if (!mapped.ok()) created_ ? (void)Remove() : Close();
  return mapped;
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

Object::~Object() { ops_.Unmap(opened_); }

}  // namespace shmwarden
