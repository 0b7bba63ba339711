// A native callable in the place of one of Python's own. It adds no frame to a traceback, and
// `_shim.py` has it answer for every attribute as the stock one would.
#pragma once

#include "libclient/python/native/interpreter.h"

namespace shmwarden::python {

struct StandIn;

// One call of a stand-in, as the vectorcall protocol gives it.
struct Invocation {
  const StandIn& stand_in;
  Object* const* arguments;  // The keywords' values follow the others.
  size_t count_and_flag;
  Object* keywords;  // A tuple of their names, or null.

  // Of those without a keyword.
  ssize_t size() const { return static_cast<ssize_t>(count_and_flag << 1 >> 1); }
  Object* operator[](ssize_t index) const { return index < size() ? arguments[index] : nullptr; }
  ssize_t CountKeywords() const { return keywords != nullptr ? PyTuple_Size(keywords) : 0; }
  Object* PassTo(Object* function) const;
  Object* CallStock() const;
};

// Returns a new reference, or null with an exception set.
using Handler = Object* (*)(const Invocation& call);

struct StandIn {
  Handler handler;
  int kind;  // Of the objects that it deals with, if any.
  Object* stock;
  Object* shim;    // The `Shim`, whose methods do what is rare.
  Object* detail;  // Each handler says what it wants here.
  // The interpreter uses these two.
  Object* weak_references;
  Object* (*entry)(Object*, Object* const*, size_t, Object*);
};

inline Object* Invocation::CallStock() const { return PassTo(stand_in.stock); }

// It has a type of its own, and is never freed. With `is_method` it binds as a function does.
Object* MakeStandIn(const StandIn& contents, bool is_method);

}  // namespace shmwarden::python
