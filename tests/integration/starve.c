/* starve FIRST COUNT NAME: creates a segment and a lock, and unregisters the segment, while COUNT
 * allocations fail from the FIRSTth on. It prints what the create and the unregister returned, and
 * whether any allocation failed. */
#include <shmwarden/shmwarden.h>
#include <stdio.h>
#include <stdlib.h>

void* RealMalloc(size_t bytes) __asm__("__libc_malloc");

static long allocations = 0, first_to_fail = 0, failures = 0;

__attribute__((visibility("default"))) void* malloc(size_t bytes) {
  ++allocations;
  const int fails = allocations >= first_to_fail && allocations < first_to_fail + failures;
  return fails ? NULL : RealMalloc(bytes);
}

static int Ignore(const shmwarden_resource* resource, void* context) { return resource == context; }

int main(int argc, char** argv) {
  shmwarden_object* object = NULL;
  shmwarden_lock* lock = NULL;
  if (argc != 4) return 2;
  first_to_fail = allocations + strtol(argv[1], NULL, 10);
  failures = strtol(argv[2], NULL, 10);
  const char* name = argv[3];
  const int created =
      shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE, 64, SHMWARDEN_DEFAULT, &object);
  if (shmwarden_lock_acquire("lock", 1, 0, &lock) >= 0) shmwarden_lock_release(lock);
  shmwarden_list(Ignore, NULL);
  const int unregistered = shmwarden_unregister(SHMWARDEN_SHM, name);
  shmwarden_close(object);
  const int reached = allocations >= first_to_fail;
  failures = 0;
  printf("%d %d %d\n", created, unregistered, reached);
  return 0;
}
