// Finds functions in the loaded objects' own tables.
//
// dlsym would do that, but it takes the loader's lock and clears dlerror, so it is no call for a
// signal handler or a wrapper. To look everything up at the start instead would make each process
// start a tenth slower.
#pragma once

#include <link.h>

namespace shmwarden::preload {

const link_map* OwnObject();
// All three give null if there is no such function.
void* FindIn(const link_map* object, const char* name);
// In the program, and in the libraries that it was started with.
void* FindAtStart(const char* name);
// The one that a program would call without this library.
void* FindNext(const char* name);

}  // namespace shmwarden::preload
