// Says where libshmwarden must not be called. It allocates, takes locks and is loaded late, which a
// wrapper's caller has no reason to expect.
#pragma once

namespace shmwarden::preload {

// Once, when the library is loaded.
void PrepareForVfork();
// True only before glibc 2.34, in a program that does not link libpthread.
bool HasStartedWithoutThreads();
// The process runs on its parent's memory, or was forked behind the C library's back.
bool IsAfterVfork();
// It may say so wrongly, and then an object goes unseen.
bool MayBeInSignalHandler();

}  // namespace shmwarden::preload
