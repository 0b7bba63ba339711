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
constexpr unsigned kHasVectorcall = 1U << 11;
constexpr unsigned kCallsLikeAFunction = 1U << 17;

StandIn& ContentsOf(Object* object) {
  return *reinterpret_cast<StandIn*>(reinterpret_cast<char*>(object) + header_bytes);
}

Object* CallHandler(Object* self, Object* const* arguments, size_t count, Object* keywords) {
  const StandIn& stand_in = ContentsOf(self);
  return stand_in.handler({stand_in, arguments, count, keywords});
}

Object* BindToInstance(Object* self, Object* instance, Object* /*type*/) {
  return instance == nullptr || instance == none ? NewReference(self)
                                                 : PyMethod_New(self, instance);
}

}  // namespace

Object* Invocation::PassTo(Object* function) const {
  if (PyObject_Vectorcall != nullptr)
    return PyObject_Vectorcall(function, arguments, count_and_flag, keywords);
  Object* tuple = PyTuple_New(size());
  Object* named = tuple != nullptr ? PyDict_New() : nullptr;
  bool is_whole = named != nullptr;
  for (ssize_t index = 0; is_whole && index < size(); ++index)
    PyTuple_SetItem(tuple, index, NewReference(arguments[index]));
  for (ssize_t index = 0; is_whole && index < CountKeywords(); ++index)
    is_whole = PyDict_SetItem(named, ItemOf(keywords, index), arguments[size() + index]) == 0;
  Object* result = is_whole ? PyObject_Call(function, tuple, named) : nullptr;
  Py_DecRef(named);
  Py_DecRef(tuple);
  return result;
}

Object* MakeStandIn(const StandIn& contents, bool is_method) {
  const auto member = [](const char* name, size_t offset) {
    return MemberDef{name, kSizeMember, header_bytes + static_cast<ssize_t>(offset),
                     kReadOnlyMember};
  };
  const std::array<MemberDef, 3> members{
      member("__weaklistoffset__", offsetof(StandIn, weak_references)),
      member("__vectorcalloffset__", offsetof(StandIn, entry))};
  std::array<TypeSlot, 4> slots{{{kCallSlot, reinterpret_cast<const void*>(PyVectorcall_Call)},
                                 {kMembersSlot, members.data()}}};
  if (is_method) slots[2] = {kBindSlot, reinterpret_cast<const void*>(BindToInstance)};
  const TypeSpec spec{"shmwarden.StandIn", static_cast<int>(header_bytes + sizeof(StandIn)), 0,
                      kHasVectorcall | (is_method ? kCallsLikeAFunction : 0), slots.data()};
  Object* type = PyType_FromSpec(&spec);
  Object* made = type != nullptr ? PyType_GenericAlloc(type, 0) : nullptr;
  Py_DecRef(type);
  if (made == nullptr) return nullptr;
  ContentsOf(made) = contents;
  ContentsOf(made).entry = CallHandler;
  for (Object* held : {contents.stock, contents.shim, contents.detail}) Py_IncRef(held);
  return NewReference(made);
}

}  // namespace shmwarden::python
