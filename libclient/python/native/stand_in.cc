#include "libclient/python/native/stand_in.h"

#include <array>
#include <cstddef>

namespace shmwarden::python {
namespace {

// The stable ABI's numbers.
constexpr int kCallSlot = 50;
constexpr int kBindSlot = 54;
constexpr int kMembersSlot = 72;
constexpr int kSizeMember = 19;
constexpr int kReadOnlyMember = 1;
constexpr unsigned kCallsLikeAFunction = 1U << 17;

StandIn& ContentsOf(Object* object) {
  return *reinterpret_cast<StandIn*>(reinterpret_cast<char*>(object) + header_bytes);
}

Object* CallHandler(Object* self, Object* arguments, Object* keywords) {
  const StandIn& stand_in = ContentsOf(self);
  return stand_in.handler({stand_in, arguments, keywords});
}

Object* BindToInstance(Object* self, Object* instance, Object* /*type*/) {
  return instance == nullptr || instance == none ? NewReference(self)
                                                 : PyMethod_New(self, instance);
}

}  // namespace

Object* MakeStandIn(const StandIn& contents, bool is_method) {
  const ssize_t weak_list = header_bytes + static_cast<ssize_t>(offsetof(StandIn, weak_references));
  const std::array<MemberDef, 2> members{
      {{"__weaklistoffset__", kSizeMember, weak_list, kReadOnlyMember}}};
  std::array<TypeSlot, 4> slots{
      {{kCallSlot, reinterpret_cast<const void*>(CallHandler)}, {kMembersSlot, members.data()}}};
  if (is_method) slots[2] = {kBindSlot, reinterpret_cast<const void*>(BindToInstance)};
  const TypeSpec spec{"shmwarden.StandIn", static_cast<int>(header_bytes + sizeof(StandIn)), 0,
                      is_method ? kCallsLikeAFunction : 0, slots.data()};
  Object* type = PyType_FromSpec(&spec);
  Object* made = type != nullptr ? PyType_GenericAlloc(type, 0) : nullptr;
  Py_DecRef(type);
  if (made == nullptr) return nullptr;
  ContentsOf(made) = contents;
  for (Object* held : {contents.stock, contents.shim, contents.detail}) Py_IncRef(held);
  return NewReference(made);
}

}  // namespace shmwarden::python
