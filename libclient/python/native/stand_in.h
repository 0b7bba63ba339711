// A native callable in the place of one of Python's own. It adds no frame to a traceback, and
// `_shim.py` has it answer for every attribute as the stock one would.
#pragma once

#include "libclient/python/native/interpreter.h"

namespace shmwarden::python {

struct StandIn;

// One call of a stand-in.
struct Invocation {
  const StandIn& stand_in;
  Object* arguments;
  Object* keywords;  // Null if there are none.

  Object* operator[](ssize_t index) const { return ItemOf(arguments, index); }
  ssize_t size() const { return PyTuple_Size(arguments); }
  bool has_keywords() const { return keywords != nullptr && PyDict_Size(keywords) > 0; }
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
  Object* weak_references;
};

inline Object* Invocation::CallStock() const {
  return PyObject_Call(stand_in.stock, arguments, keywords);
}

// It has a type of its own, and is never freed. With `is_method` it binds as a function does.
Object* MakeStandIn(const StandIn& contents, bool is_method);

}  // namespace shmwarden::python
