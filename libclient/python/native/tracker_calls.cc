// What the calls of a resource tracker mean to shmwarden.
#include <array>
#include <string_view>

#include "common/sys/settings.h"
#include "libclient/abi/hooks.h"
#include "libclient/python/native/family.h"
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {
namespace {

struct ResourceType {
  std::string_view word;
  int kind;  // 0 for one that stands for no object.
  unsigned options;
};

constexpr auto kResourceTypes = std::to_array<ResourceType>({
    {"shared_memory", SHMWARDEN_SHM, 0},
    {"semaphore", SHMWARDEN_SEM, 0},
    {"semlock", SHMWARDEN_SEM, kHookCounted},
    // joblib registers both before it makes them.
    {"file", SHMWARDEN_FILE, kHookCounted | kHookExpected},
    {"folder", SHMWARDEN_DIR, kHookCounted | kHookExpected},
    {"noop", 0, 0},
    {"dummy", 0, 0},
});

const ResourceType* FindType(const char* word) {
  for (const ResourceType& type : kResourceTypes) {
    if (word != nullptr && type.word == word) return &type;
  }
  return nullptr;
}

void Register(const StandIn& stand_in, const ResourceType& type, const char* name) {
  StockCall* call = StockCall::Unreported(StockCall::kConstruct, type.kind, name);
  if (call == nullptr) {
    shmwarden_hook_send(kHookRegister, type.kind, name,
                        type.options | ClaimFor(stand_in, type.kind));
    return;
  }
  // A create is on record already.
  if (call->deed == StockCall::kAttached)
    shmwarden_hook_send(kHookRegister, type.kind, name, kHookAsAttacher);
  call->deed = StockCall::kReported;
}

void Unregister(const ResourceType& type, const char* name) {
  StockCall* call = StockCall::Unreported(StockCall::kUnlink, type.kind, name);
  if (call == nullptr) {
    shmwarden_hook_send(kHookUnregister, type.kind, name, 0);
    return;
  }
  // After an unlink, a plain unregister would keep a successor that the job has made in between.
  call->deed = StockCall::kReported;
  shmwarden_hook_removed(type.kind, name, call->claims);
}

}  // namespace

int UsesOurTracker(const StandIn& stand_in) {
  if (family::ChosenTracker() == family::Tracker::kUndecided) {
    Object* started = PyObject_CallMethod(stand_in.shim, "start", nullptr);
    if (started == nullptr) return -1;
    Py_DecRef(started);
  }
  if (family::ChosenTracker() != family::Tracker::kOurs) return 0;
  family::NoteUseOfTracker();
  return 1;
}

unsigned ClaimFor(const StandIn& stand_in, int kind) {
  static const bool kTraces = settings::kTrace.Is("1");
  if (kTraces) {
    Object* origin = PyObject_CallMethod(stand_in.shim, "origin", nullptr);
    if (const char* text = TextOf(origin)) shmwarden_hook_origin(text);
    Py_DecRef(origin);
  }
  return family::Claim(kind);
}

bool Report(const StandIn& stand_in, const char* command, const char* name, const char* word) {
  const ResourceType* type = FindType(word);
  if (type == nullptr || type->kind == 0) return type != nullptr;
  const std::string_view what = command;
  if (what == "REGISTER") Register(stand_in, *type, name);
  if (what == "UNREGISTER") Unregister(*type, name);
  if (what == "MAYBE_UNLINK") shmwarden_hook_send(kHookCountDown, type->kind, name, 0);
  return true;
}

Object* Send(const Invocation& call) {
  if (call[0] != PyLong_AsVoidPtr(call.stand_in.detail)) return call.CallStock();
  const int is_ours = UsesOurTracker(call.stand_in);
  if (is_ours != 1) return is_ours < 0 ? nullptr : call.CallStock();
  const char* command = TextOf(call[1]);
  const char* name = TextOf(call[2]);
  // billiard's tracker knows one type, and so names none.
  const char* word = call.size() > 3 ? TextOf(call[3]) : "semaphore";
  const ResourceType* type = FindType(word);
  // A path is in the file system's encoding, which need not be UTF-8.
  const bool is_plain = call.size() <= 4 && call.CountKeywords() == 0 && command != nullptr &&
                        name != nullptr && type != nullptr &&
                        (type->kind == SHMWARDEN_SHM || type->kind == SHMWARDEN_SEM);
  if (!is_plain) {
    Object* report = PyObject_GetAttrString(call.stand_in.shim, "report");
    Object* result = report != nullptr ? call.PassTo(report) : nullptr;
    Py_DecRef(report);
    return result;
  }
  Report(call.stand_in, command, name, word);
  return NewReference(none);
}

}  // namespace shmwarden::python
