// The interpreter that has loaded us, seen without its headers.
//
// One binary serves every CPython, free-threaded ones too, because it calls only functions and
// never looks inside an object. They are found by name, so that C programs need no Python.
//
// The interpreter can end a thread inside any call that runs Python code. So this directory is
// compiled without exceptions, and leaves nothing to a destructor.
#pragma once

#include <sys/types.h>

namespace shmwarden::python {

struct Object;

// These mirror the structs of the stable ABI that have no object header.
struct MethodDef {
  static constexpr int kTakesTuple = 1;
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags = kTakesTuple;
  const char* doc = nullptr;
};
struct MemberDef {
  const char* name;
  int type;
  ssize_t offset;
  int flags;
  const char* doc;
};
struct TypeSlot {
  int slot;
  const void* value;
};
struct TypeSpec {
  const char* name;
  int basic_size;
  int item_size;
  unsigned flags;
  const TypeSlot* slots;
};

#define SHMWARDEN_PYTHON_FUNCTIONS(F)                                       \
  F(int, PyArg_ParseTuple, (Object*, const char*, ...))                     \
  F(Object*, PyBool_FromLong, (long))                                       \
  F(Object*, PyDict_New, ())                                                \
  F(int, PyDict_SetItem, (Object*, Object*, Object*))                       \
  F(void, PyErr_Clear, ())                                                  \
  F(Object*, PyErr_NoMemory, ())                                            \
  F(Object*, PyErr_SetFromErrno, (Object*))                                 \
  F(Object*, PyErr_SetFromErrnoWithFilenameObject, (Object*, Object*))      \
  F(void, PyEval_RestoreThread, (void*))                                    \
  F(void*, PyEval_SaveThread, ())                                           \
  F(long, PyLong_AsLong, (Object*))                                         \
  F(void*, PyLong_AsVoidPtr, (Object*))                                     \
  F(Object*, PyLong_FromLong, (long))                                       \
  F(Object*, PyMethod_New, (Object*, Object*))                              \
  F(Object*, PyModuleDef_Init, (void*))                                     \
  F(int, PyModule_AddFunctions, (Object*, const MethodDef*))                \
  F(Object*, PyObject_Call, (Object*, Object*, Object*))                    \
  F(Object*, PyObject_CallMethod, (Object*, const char*, const char*, ...)) \
  F(Object*, PyObject_GetAttr, (Object*, Object*))                          \
  F(Object*, PyObject_GetAttrString, (Object*, const char*))                \
  F(int, PyObject_IsTrue, (Object*))                                        \
  F(Object*, PyTuple_GetItem, (Object*, ssize_t))                           \
  F(Object*, PyTuple_New, (ssize_t))                                        \
  F(int, PyTuple_SetItem, (Object*, ssize_t, Object*))                      \
  F(ssize_t, PyTuple_Size, (Object*))                                       \
  F(Object*, PyType_FromSpec, (const TypeSpec*))                            \
  F(Object*, PyType_GenericAlloc, (Object*, ssize_t))                       \
  F(const char*, PyUnicode_AsUTF8AndSize, (Object*, ssize_t*))              \
  F(Object*, PyVectorcall_Call, (Object*, Object*, Object*))                \
  F(Object*, Py_BuildValue, (const char*, ...))                             \
  F(void, Py_DecRef, (Object*))                                             \
  F(void, Py_IncRef, (Object*))

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SHMWARDEN_DECLARE(result, name, parameters) inline result(*name) parameters;
SHMWARDEN_PYTHON_FUNCTIONS(SHMWARDEN_DECLARE)
#undef SHMWARDEN_DECLARE

// Null before 3.11, where it is no function of its own.
inline Object* (*PyObject_Vectorcall)(Object*, Object* const*, size_t, Object*);

inline Object* none;
inline Object** os_error;
inline ssize_t header_bytes;  // What every object starts with.

// Fills in all of the above. `inside` is any address in the interpreter's own code or data.
bool FindInterpreter(const void* inside);

inline Object* NewReference(Object* object) {
  Py_IncRef(object);
  return object;
}

// None of the following leaves an exception set. Each takes null for an object.

// Null past the end.
Object* ItemOf(Object* tuple, ssize_t index);
// Null unless it is a str that C can take. It lasts as long as the object.
const char* TextOf(Object* object);
bool IsText(Object* object, const char* text);
// Negative unless it is a number from 0 to INT_MAX.
int NumberOf(Object* object);
bool IsTrue(Object* object, bool if_unknown);

// For what may wait for the tracker. Other threads run meanwhile.
template <typename Work>
int WithoutGil(Work work) {
  void* thread = PyEval_SaveThread();
  const int result = work();
  PyEval_RestoreThread(thread);
  return result;
}

}  // namespace shmwarden::python
