// Stands around and under the stock SharedMemory.
#include <fcntl.h>

#include "common/sys/settings.h"
#include "libclient/abi/hooks.h"
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {
namespace {

constexpr int kExclusiveCreate = O_CREAT | O_EXCL;

// The third argument, or the only keyword. Negative if the call has another shape.
int ModeOf(const Invocation& call) {
  if (!call.has_keywords()) return call.size() == 3 ? NumberOf(call[2]) : -1;
  ssize_t position = 0;
  Object* key = nullptr;
  Object* value = nullptr;
  PyDict_Next(call.keywords, &position, &key, &value);
  const bool is_alone = call.size() == 2 && PyDict_Size(call.keywords) == 1;
  return is_alone && IsText(key, "mode") ? NumberOf(value) : -1;
}

bool WantsTracking(const StockCall& constructor) {
  if (constructor.track_attribute == none) return true;
  Object* track = PyObject_GetAttr(constructor.self, constructor.track_attribute);
  const bool wants = IsTrue(track, true);
  Py_DecRef(track);
  return wants;
}

Object* CallStockAndNote(const Invocation& call, StockCall& stock_call, StockCall::Deed deed) {
  Object* result = call.CallStock();
  if (result != nullptr) stock_call.Note(deed, call[0]);
  return result;
}

}  // namespace

Object* ConstructSegment(const Invocation& call) {
  StockCall* constructor = StockCall::Begin(StockCall::kConstruct, SHMWARDEN_SHM, call[0]);
  if (constructor == nullptr) return PyErr_NoMemory();
  constructor->track_attribute = constructor->self != nullptr ? call.stand_in.detail : none;
  Object* result = call.CallStock();
  constructor->End(result != nullptr);
  return result;
}

Object* UnlinkSegment(const Invocation& call) {
  // A constructor that cannot map what it has attached to would remove the owner's segment.
  const StockCall* outer = StockCall::Innermost();
  if (outer != nullptr && outer->self == call[0] && outer->deed == StockCall::kAttached)
    return NewReference(none);
  StockCall* unlink = StockCall::Begin(StockCall::kUnlink, SHMWARDEN_SHM, call[0]);
  if (unlink == nullptr) return PyErr_NoMemory();
  Object* result = call.CallStock();
  unlink->End(result != nullptr);
  return result;
}

Object* ShmOpen(const Invocation& call) {
  StockCall* constructor = StockCall::Waiting(StockCall::kConstruct, SHMWARDEN_SHM);
  const char* name = constructor != nullptr ? TextOf(call[0]) : nullptr;
  const int flags = name != nullptr ? NumberOf(call[1]) : -1;
  if (flags < 0) return call.CallStock();
  if ((flags & O_CREAT) == 0) return CallStockAndNote(call, *constructor, StockCall::kAttached);
  const int mode = ModeOf(call);
  if ((flags & kExclusiveCreate) != kExclusiveCreate || mode < 0) return call.CallStock();

  if (!WantsTracking(*constructor)) {
    // The preload library sees the create, and cannot know that it is to be left alone.
    static const bool kIsPreloaded = settings::kJob.IsSet();
    return kIsPreloaded ? CallStockAndNote(call, *constructor, StockCall::kCreated)
                        : call.CallStock();
  }
  const int is_ours = UsesOurTracker(call.stand_in);
  if (is_ours != 1) return is_ours < 0 ? nullptr : call.CallStock();
  const int fd =
      shmwarden_hook_open(SHMWARDEN_SHM, name, flags | O_NOFOLLOW, static_cast<unsigned>(mode),
                          ClaimFor(call.stand_in, SHMWARDEN_SHM));
  if (fd < 0) return call.CallStock();
  constructor->Note(StockCall::kCreated, call[0]);
  return PyLong_FromLong(fd);
}

Object* ShmUnlink(const Invocation& call) {
  StockCall* unlink = StockCall::Waiting(StockCall::kUnlink, SHMWARDEN_SHM);
  if (unlink == nullptr || TextOf(call[0]) == nullptr) return call.CallStock();
  return CallStockAndNote(call, *unlink, StockCall::kRemoved);
}

}  // namespace shmwarden::python
