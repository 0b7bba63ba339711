// Stands under the stock SemLock's constructor, and around its pickling.
#include <semaphore.h>

#include <array>
#include <cerrno>

#include "libclient/abi/hooks.h"
#include "libclient/python/native/family.h"
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {
namespace {

enum Argument { kSort, kValue, kMost, kName, kUnlinksAtOnce, kArgumentCount };
enum Detail { kRebuild, kIsCounted, kModule };
constexpr int kLastSort = 1;
constexpr int kNameInState = 3;
constexpr unsigned kStockMode = 0600;

// What the stock constructor would have called, which may be a mock by now.
Object* FindCurrentClass(Object* detail) {
  Object* found = NewReference(ItemOf(detail, kModule));
  for (ssize_t step = kModule + 1; found != nullptr && step < PyTuple_Size(detail); ++step) {
    Object* holder = found;
    found = PyObject_GetAttr(holder, ItemOf(detail, step));
    Py_DecRef(holder);
  }
  return found;
}

bool AsksForANamedOne(const Invocation& call) {
  if (call.size() != kArgumentCount || call.CountKeywords() != 0) return false;
  const int sort = NumberOf(call[kSort]);
  return !IsTrue(call[kUnlinksAtOnce], true) && sort >= 0 && sort <= kLastSort &&
         NumberOf(call[kValue]) >= 0 && NumberOf(call[kMost]) >= 0 &&
         TextOf(call[kName]) != nullptr;
}

// Not through sem_open, which leaves a temporary file behind when it is killed. The library makes
// the semaphore, and the stock class opens it as it does one that it has unpickled.
Object* MakeTracked(const Invocation& call, StockCall& constructor) {
  Object* detail = call.stand_in.detail;
  const char* name = TextOf(call[kName]);
  const unsigned counted = IsTrue(ItemOf(detail, kIsCounted), false) ? kHookCounted : 0U;
  const int failure =
      -shmwarden_hook_semaphore(name, kStockMode, static_cast<unsigned>(NumberOf(call[kValue])),
                                ClaimFor(call.stand_in, SHMWARDEN_SEM) | counted);
  if (failure == ENOSPC || failure == EEXIST) {
    errno = failure;
    return PyErr_SetFromErrno(*os_error);
  }
  if (failure != 0) return call.CallStock();
  Object* no_handle = PyLong_FromLong(0);
  const std::array state{no_handle, call[kSort], call[kMost], call[kName]};
  Object* semaphore =
      Invocation{call.stand_in, state.data(), state.size()}.PassTo(ItemOf(detail, kRebuild));
  Py_DecRef(no_handle);
  if (semaphore != nullptr) {
    constructor.Note(StockCall::kCreated, call[kName]);
    return semaphore;
  }
  // A umask can forbid the second open, which the stock class does without.
  PyErr_Clear();
  sem_unlink(name);
  shmwarden_hook_send(kHookUnregister, SHMWARDEN_SEM, name, kHookHoldOnly);
  return call.CallStock();
}

}  // namespace

Object* PickleSemaphore(const Invocation& call) {
  Object* state = call.CallStock();
  if (state == nullptr || family::ChosenTracker() == family::Tracker::kStock) return state;
  if (const char* name = TextOf(ItemOf(state, kNameInState))) family::ShareSemaphore(name);
  return state;
}

Object* MakeSemaphore(const Invocation& call) {
  Object* current = FindCurrentClass(call.stand_in.detail);
  if (current == nullptr) return nullptr;
  StockCall* constructor = StockCall::Waiting(StockCall::kConstruct, SHMWARDEN_SEM);
  const bool may_track =
      current == call.stand_in.stock && constructor != nullptr && AsksForANamedOne(call);
  const int is_ours = may_track ? UsesOurTracker(call.stand_in) : 0;
  Object* result = nullptr;
  if (is_ours == 1) result = MakeTracked(call, *constructor);
  if (is_ours == 0) result = call.PassTo(current);
  Py_DecRef(current);
  return result;
}

}  // namespace shmwarden::python
