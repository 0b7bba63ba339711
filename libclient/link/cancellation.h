// pthread_cancel ends a thread by unwinding it from one of many system calls, `close` among them.
// Most of our code must not stop halfway, and a destructor cannot be unwound at all. So a thread
// can be cancelled only where we say so.
#pragma once

namespace shmwarden {

// Puts cancellation off for the length of a call into the library.
class NoCancellation {
 public:
  NoCancellation();
  ~NoCancellation();
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;

 private:
  int outer_choice_;
};

// Within that, gives the program its own choice back: for a long wait, or for its callback.
class ProgramMayUnwind {
 public:
  ProgramMayUnwind();
  ~ProgramMayUnwind();
  ProgramMayUnwind(const ProgramMayUnwind&) = delete;
  ProgramMayUnwind& operator=(const ProgramMayUnwind&) = delete;

 private:
  int our_choice_ = 0;
};

}  // namespace shmwarden
