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

#include "libclient/python/native/interpreter.h"

namespace shmwarden::python {

struct StockCall {
  enum Purpose : uint8_t { kConstruct, kUnlink };
  enum Deed : uint8_t { kNothing, kCreated, kAttached, kRemoved, kReported };

  // Null if memory has run out. `self` must outlast it.
  static StockCall* Begin(Purpose purpose, int kind, Object* self);
  static StockCall* Innermost();
  // The innermost one, if it is of that sort and has yet to do its deed.
  static StockCall* Waiting(Purpose purpose, int kind);
  // The one whose deed was about that name, and which has yet to tell the tracker.
  static StockCall* Unreported(Purpose purpose, int kind, const char* name);

  // `name` must be a str that C can take.
  void Note(Deed what, Object* its_name);
  // Frees it.
  void End(bool has_returned);

  Purpose purpose;
  Deed deed;
  int kind;
  Object* self;
  Object* track_attribute;  // The name of the one that says whether `self` is to be tracked.
  Object* name;
  StockCall* outer;
};

}  // namespace shmwarden::python
