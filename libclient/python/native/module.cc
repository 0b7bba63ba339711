// The functions that `_shim.py` calls, and the two ways in which it gets them.
#include <array>
#include <string_view>

#include "libclient/abi/hooks.h"
#include "libclient/python/native/family.h"
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {
namespace {

Object* Construct(const Invocation& call) { return StockCall::Around(call, StockCall::kConstruct); }

Object* Exit(const Invocation& call) {
  family::AnnounceExit(NumberOf(call[0]));
  return call.CallStock();
}

Object* ForkAndExec(const Invocation& call) {
  family::Expect(family::Fork::kExec);
  Object* result = call.CallStock();
  // It may have used vfork, which runs no handler.
  family::Expect(family::Fork::kRaw);
  return result;
}

struct Role {
  std::string_view name;
  Handler handler;
  bool is_method;
  int kind = 0;
};

constexpr auto kRoles = std::to_array<Role>({
    {"send", Send, true},
    {"construct_segment", Construct, true, SHMWARDEN_SHM},
    {"shm_open", ShmOpen, false},
    {"unlink_segment", UnlinkAndUnregister, true, SHMWARDEN_SHM},
    {"shm_unlink", Unlink, false, SHMWARDEN_SHM},
    {"construct_semaphore", Construct, true, SHMWARDEN_SEM},
    {"unlink_semaphore", UnlinkAndUnregister, true, SHMWARDEN_SEM},
    {"sem_unlink", Unlink, false, SHMWARDEN_SEM},
    {"pickle_semaphore", PickleSemaphore, true},
    {"make_semaphore", MakeSemaphore, false},
    {"exit", Exit, false},
    {"fork_exec", ForkAndExec, false},
});

// stand_in(role, stock, shim, detail) gives None for a role that there is not.
Object* NewStandIn(Object* /*module*/, Object* arguments) {
  const char* name = nullptr;
  StandIn contents{};
  if (PyArg_ParseTuple(arguments, "sOOO", &name, &contents.stock, &contents.shim,
                       &contents.detail) == 0) {
    return nullptr;
  }
  for (const Role& role : kRoles) {
    contents.handler = role.handler;
    contents.kind = role.kind;
    if (role.name == name) return MakeStandIn(contents, role.is_method);
  }
  return NewReference(none);
}

// begin()
Object* BeginFamily(Object* /*module*/, Object* /*arguments*/) {
  return PyBool_FromLong(family::Begin() ? 1 : 0);
}

// start() says whether shmwarden is the tracker here. The first no comes as its cause, in bytes.
Object* StartTracking(Object* /*module*/, Object* /*arguments*/) {
  if (family::ChosenTracker() == family::Tracker::kUndecided) {
    const bool works = WithoutGil(shmwarden_hook_start) == 0;
    const auto chosen = works ? family::Tracker::kOurs : family::Tracker::kStock;
    if (family::ChooseTracker(chosen) == chosen && !works)
      return Py_BuildValue("y", shmwarden_last_error());
  }
  return PyBool_FromLong(family::ChosenTracker() == family::Tracker::kOurs ? 1 : 0);
}

// give_up() leaves the stock tracker in place, unless ours is in use already.
Object* GiveUp(Object* /*module*/, Object* /*arguments*/) {
  family::ChooseTracker(family::Tracker::kStock);
  return NewReference(none);
}

// claim(shim, kind)
Object* ClaimOptions(Object* /*module*/, Object* arguments) {
  StandIn caller{};
  int kind = 0;
  if (PyArg_ParseTuple(arguments, "Oi", &caller.shim, &kind) == 0) return nullptr;
  return PyLong_FromLong(ClaimFor(caller, kind));
}

// report(shim, command, name as bytes, type)
Object* ReportCall(Object* /*module*/, Object* arguments) {
  StandIn caller{};
  const char* command = nullptr;
  const char* name = nullptr;
  const char* type = nullptr;
  if (PyArg_ParseTuple(arguments, "Osys", &caller.shim, &command, &name, &type) == 0)
    return nullptr;
  return PyBool_FromLong(Report(caller, command, name, type) ? 1 : 0);
}

// open_job()
Object* OpenJobFile(Object* /*module*/, Object* /*arguments*/) {
  family::NoteUseOfTracker();
  return PyLong_FromLong(WithoutGil(family::OpenJob));
}

// join(fd)
Object* JoinJob(Object* /*module*/, Object* arguments) {
  const int fd = NumberOf(ItemOf(arguments, 0));
  if (WithoutGil([fd] { return family::Join(fd) ? 1 : 0; }) == 0)
    family::ChooseTracker(family::Tracker::kStock);
  return NewReference(none);
}

// expect_worker()
Object* ExpectWorker(Object* /*module*/, Object* /*arguments*/) {
  family::Expect(family::Fork::kWorker);
  return NewReference(none);
}

constexpr auto kFunctions = std::to_array<MethodDef>({
    {"stand_in", NewStandIn},
    {"begin", BeginFamily},
    {"start", StartTracking},
    {"give_up", GiveUp},
    {"claim", ClaimOptions},
    {"report", ReportCall},
    {"open_job", OpenJobFile},
    {"join", JoinJob},
    {"expect_worker", ExpectWorker},
    {nullptr, nullptr},
});

// The stable ABI's PyModuleDef, which holds only where an object's header is two words.
struct ModuleDef {
  ssize_t references = 1;
  Object* type = nullptr;
  std::array<void*, 3> for_the_interpreter{};
  const char* name = "libshmwarden";
  const char* doc = nullptr;
  ssize_t state_bytes = 0;
  const MethodDef* functions = kFunctions.data();
  std::array<void*, 4> slots_and_hooks{};
};

}  // namespace
}  // namespace shmwarden::python

using namespace shmwarden::python;

// As an extension module, which saves a program the milliseconds that ctypes takes to load.
extern "C" SHMWARDEN_API void* PyInit_libshmwarden() {
  static ModuleDef definition;
  if (!FindInterpreter(__builtin_return_address(0)) || header_bytes != 2 * sizeof(void*))
    return nullptr;
  return PyModuleDef_Init(&definition);
}

int shmwarden_hook_fill_module(void* module, const void* inside) {
  if (!FindInterpreter(inside)) return -1;
  return PyModule_AddFunctions(static_cast<Object*>(module), kFunctions.data());
}
