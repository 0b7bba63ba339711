// Stands under the stock SharedMemory's constructor.
#include <fcntl.h>

#include <cerrno>

#include "common/sys/settings.h"
#include "libclient/abi/hooks.h"
#include "libclient/objects/leftovers.h"
#include "libclient/python/native/family.h"
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {
namespace {

constexpr int kExclusiveCreate = O_CREAT | O_EXCL;

// The third argument, or the only keyword. Negative if the call has another shape.
int ModeOf(const Invocation& call) {
  const ssize_t keywords = call.CountKeywords();
  const bool fits = call.size() + keywords == 3 &&
                    (keywords == 0 || (keywords == 1 && IsText(ItemOf(call.keywords, 0), "mode")));
  return fits ? NumberOf(call.arguments[2]) : -1;
}

bool WantsTracking(const StockCall& constructor) {
  if (constructor.detail == none || constructor.self == nullptr) return true;
  Object* track = PyObject_GetAttr(constructor.self, constructor.detail);
  const bool wants = IsTrue(track, true);
  Py_DecRef(track);
  return wants;
}

void AwaitLeftover(const char* name) {
  if (family::ChosenTracker() != family::Tracker::kStock && HasJustReaped())
    WithoutGil([&] { return shmwarden_hook_settle_leftover(SHMWARDEN_SHM, name); });
}

}  // namespace

Object* ShmOpen(const Invocation& call) {
  StockCall* constructor = StockCall::Waiting(StockCall::kConstruct, SHMWARDEN_SHM);
  const char* name = constructor != nullptr ? TextOf(call[0]) : nullptr;
  const int flags = name != nullptr ? NumberOf(call[1]) : -1;
  if (flags < 0) return call.CallStock();
  if ((flags & O_CREAT) == 0) {
    AwaitLeftover(name);
    return constructor->CallStockAndNote(call, StockCall::kAttached);
  }
  const int mode = ModeOf(call);
  if ((flags & kExclusiveCreate) != kExclusiveCreate || mode < 0) return call.CallStock();

  if (!WantsTracking(*constructor)) {
    AwaitLeftover(name);
    // The preload library sees the create, and cannot know that it is to be left alone.
    static const bool kIsPreloaded = settings::kRunFile.IsSet() || settings::kJob.IsSet();
    return kIsPreloaded ? constructor->CallStockAndNote(call, StockCall::kCreated)
                        : call.CallStock();
  }
  const int is_ours = UsesOurTracker(call.stand_in);
  if (is_ours != 1) return is_ours < 0 ? nullptr : call.CallStock();
  const int fd =
      shmwarden_hook_open(SHMWARDEN_SHM, name, flags | O_NOFOLLOW, static_cast<unsigned>(mode),
                          ClaimFor(call.stand_in, SHMWARDEN_SHM));
  // A second try by the stock function could succeed, with nothing on record.
  if (fd == -EEXIST) {
    errno = EEXIST;
    return PyErr_SetFromErrnoWithFilenameObject(*os_error, call[0]);
  }
  if (fd < 0) return call.CallStock();
  constructor->Note(StockCall::kCreated, call[0]);
  return PyLong_FromLong(fd);
}

}  // namespace shmwarden::python
