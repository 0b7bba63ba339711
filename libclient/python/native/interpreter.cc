#include "libclient/python/native/interpreter.h"

#include <dlfcn.h>

#include <climits>
#include <cstring>

namespace shmwarden::python {
namespace {

// A program that embeds Python may have kept its names out of the global ones.
void* FindLibrary(const void* inside) {
  Dl_info info{};
  if (dlsym(RTLD_DEFAULT, "Py_IncRef") != nullptr || dladdr(inside, &info) == 0)
    return RTLD_DEFAULT;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

template <typename Pointer>
bool FindSymbol(void* library, const char* name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, name));
  return pointer != nullptr;
}

}  // namespace

bool FindInterpreter(const void* inside) {
  void* library = FindLibrary(inside);
  Object* object_type = nullptr;
  bool has_all = FindSymbol(library, "PyBaseObject_Type", object_type) &&
                 FindSymbol(library, "_Py_NoneStruct", none) &&
                 FindSymbol(library, "PyExc_OSError", os_error);
#define SHMWARDEN_FIND(result, name, parameters) has_all &= FindSymbol(library, #name, name);
  SHMWARDEN_PYTHON_FUNCTIONS(SHMWARDEN_FIND)
#undef SHMWARDEN_FIND
  FindSymbol(library, "PyObject_Vectorcall", PyObject_Vectorcall);
  if (!has_all) return false;
  Object* size = PyObject_GetAttrString(object_type, "__basicsize__");
  header_bytes = NumberOf(size);
  Py_DecRef(size);
  return header_bytes > 0;
}

Object* ItemOf(Object* tuple, ssize_t index) {
  Object* item = tuple != nullptr ? PyTuple_GetItem(tuple, index) : nullptr;
  if (item == nullptr) PyErr_Clear();
  return item;
}

const char* TextOf(Object* object) {
  ssize_t size = 0;
  const char* text = object != nullptr ? PyUnicode_AsUTF8AndSize(object, &size) : nullptr;
  if (text == nullptr) PyErr_Clear();
  return text != nullptr && strlen(text) == static_cast<size_t>(size) ? text : nullptr;
}

bool IsText(Object* object, const char* text) {
  const char* own = TextOf(object);
  return own != nullptr && text != nullptr && strcmp(own, text) == 0;
}

int NumberOf(Object* object) {
  const long number = object != nullptr ? PyLong_AsLong(object) : -1;
  if (number < 0) PyErr_Clear();
  return number >= 0 && number <= INT_MAX ? static_cast<int>(number) : -1;
}

bool IsTrue(Object* object, bool if_unknown) {
  const int truth = object != nullptr ? PyObject_IsTrue(object) : -1;
  if (truth < 0) PyErr_Clear();
  return truth < 0 ? if_unknown : truth != 0;
}

}  // namespace shmwarden::python
