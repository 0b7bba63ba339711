#include "libclient/link/cancellation.h"

#include <pthread.h>
#include <unwind.h>

namespace shmwarden {
namespace {

thread_local int programs_choice = PTHREAD_CANCEL_DISABLE;

// We carry our own copy of the unwinder, which sets itself up when it first starts an unwinding.
// It aborts if the program's copy starts one, and that reaches our frames before then.
void SetUpUnwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace

NoCancellation::NoCancellation() : outer_choice_(programs_choice) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs_choice);
}

NoCancellation::~NoCancellation() {
  const int choice = programs_choice;
  programs_choice = outer_choice_;
  pthread_setcancelstate(choice, nullptr);
}

ProgramMayUnwind::ProgramMayUnwind() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, SetUpUnwinder);
  pthread_setcancelstate(programs_choice, &our_choice_);
}

ProgramMayUnwind::~ProgramMayUnwind() { pthread_setcancelstate(our_choice_, &programs_choice); }

}  // namespace shmwarden
