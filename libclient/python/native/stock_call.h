// The stock constructors and unlinks that this thread is inside, and what each has done so far.
//
// A register looks the same for a create and for an attach, and a program may have patched it away.
// So the system call is noted here, the register finds that note, and a create whose register never
// came is taken back when its constructor returns.
//
// Finalizers and signal handlers nest these calls, and greenlets interleave them. That is why they
// are a list on the heap, and not on the stack.
#pragma once

#include <cstdint>

#include "libclient/python/native/stand_in.h"

namespace shmwarden::python {

struct StockCall {
  enum Purpose : uint8_t { kConstruct, kUnlink };
  enum Deed : uint8_t { kNothing, kCreated, kAttached, kRemoved, kReported };

  // Makes that call, with one of these on the list meanwhile.
  static Object* Around(const Invocation& call, Purpose purpose);
  static StockCall* Innermost();
  // The innermost one, if it is of that sort and has yet to do its deed.
  static StockCall* Waiting(Purpose purpose, int kind);
  // The one whose deed was about that name, and which has yet to tell the tracker.
  static StockCall* Unreported(Purpose purpose, int kind, const char* name);

  // `name` must be a str that C can take.
  void Note(Deed what, Object* its_name);
  // The same for a call that succeeds, and whose first argument is the name.
  Object* CallStockAndNote(const Invocation& call, Deed what);

  Purpose purpose;
  Deed deed;
  int kind;
  Object* self;
  Object* detail;  // Its stand-in's.
  Object* name;
  uint64_t claims;  // For an unlink: the process's count of them when it began.
  StockCall* outer;
};

}  // namespace shmwarden::python
