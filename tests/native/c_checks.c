/* The C interface, used from strict C99. Each returns 0, or the line of the check that failed. */
#include "tests/native/c_checks.h"

#include <errno.h>
#include <shmwarden/shmwarden.h>
#include <string.h>

#define CHECK(holds) \
  if (!(holds)) return __LINE__

static int CountAttachers(const shmwarden_resource* resource, void* count) {
  *(size_t*)count += resource->attachers;
  return 0;
}

static int NoteSlot(const shmwarden_holder* holder, void* slots) {
  *(int*)slots |= holder->alive << holder->slot;
  return 0;
}

int CheckObjectsFromC(const char* name) {
  shmwarden_object* made = NULL;
  shmwarden_object* seen = NULL;
  size_t attachers = 0;
  char* reply = NULL;
  CHECK(shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_ATTACH, 0, SHMWARDEN_DEFAULT, &seen) ==
        -ENOENT);
  CHECK(seen == NULL && strstr(shmwarden_last_error(), name) != NULL);
  CHECK(shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE, 100, SHMWARDEN_DEFAULT, &made) == 0);
  CHECK(shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE_OR_ATTACH, 50, SHMWARDEN_DEFAULT,
                       &seen) == 0);
  CHECK(shmwarden_created(made) && !shmwarden_created(seen) && shmwarden_size(seen) == 100);
  *(char*)shmwarden_data(made) = 'x';
  CHECK(*(char*)shmwarden_data(seen) == 'x');
  CHECK(shmwarden_list(CountAttachers, &attachers) == 0 && attachers == 1);
  shmwarden_close(seen);

  CHECK(shmwarden_keep(SHMWARDEN_SHM, name) == 0);
  CHECK(shmwarden_query("{\"op\":\"list\"}", &reply) == 0 && strstr(reply, "\"kept\"") != NULL);
  shmwarden_free(reply);
  CHECK(shmwarden_register(SHMWARDEN_SHM, name, SHMWARDEN_AS_CREATOR, SHMWARDEN_LAST_USER) == 0);
  CHECK(shmwarden_query("{\"op\":\"list\"}", &reply) == 0 && strstr(reply, "last-user") != NULL);
  shmwarden_free(reply);
  CHECK(shmwarden_remove(made) == 0);
  CHECK(shmwarden_remove(made) == -ENOENT);
  shmwarden_close(made);
  return 0;
}

int CheckLocksFromC(const char* path) {
  const char* const choices[] = {"a", "b"};
  shmwarden_lock* locks[3] = {NULL, NULL, NULL};
  int slots = 0;
  CHECK(shmwarden_lock_acquire(path, 2, 0, &locks[0]) == 0);
  CHECK(shmwarden_lock_acquire(path, 2, -1, &locks[1]) == 1);
  CHECK(shmwarden_lock_acquire(path, 2, 1, &locks[2]) == -ETIMEDOUT);
  CHECK(shmwarden_lock_holders(path, 2, NoteSlot, &slots) == 0 && slots == 3);
  CHECK(shmwarden_lock_release(locks[0]) == 0 && shmwarden_lock_wait(path, 2, 0) == 0);
  CHECK(shmwarden_lock_release(locks[1]) == 0);
  CHECK(shmwarden_pick(choices, 2, path, &locks[0]) == 0);
  CHECK(shmwarden_pick(choices, 2, path, &locks[1]) == 1);
  CHECK(shmwarden_lock_release(locks[0]) == 0 && shmwarden_lock_release(locks[1]) == 0);
  return 0;
}

int CheckOptionsFromC(const char* path) {
  const char* const choices[] = {"a", "b", "c"};
  struct {
    shmwarden_pick_options known;
    int later;
  } options;
  shmwarden_lock* locks[2] = {NULL, NULL};
  int index = 0;
  memset(&options, 0, sizeof options);
  options.known.choices = choices;
  options.known.choice_count = 3;
  options.known.prefix = path;
  options.known.max_users = 1;
  options.known.count = 2;
  CHECK(shmwarden_pick_with(&options.known, 0, &locks[0]) == -EINVAL);
  options.known.struct_size = sizeof options;
  CHECK(shmwarden_pick_with(&options.known, 0, &locks[0]) == 0);
  CHECK(strcmp(shmwarden_lock_choice(locks[0], 1, &index), "b") == 0 && index == 1);
  CHECK(shmwarden_lock_choice(locks[0], 2, NULL) == NULL);
  CHECK(shmwarden_pick_with(&options.known, 1, &locks[1]) == -ETIMEDOUT && locks[1] == NULL);
  CHECK(shmwarden_lock_release(locks[0]) == 0);
  options.later = 1;
  CHECK(shmwarden_pick_with(&options.known, 0, &locks[0]) == -EINVAL);
  return 0;
}

int CheckBadInputFromC(const char* name) {
  shmwarden_object* object = NULL;
  shmwarden_lock* lock = NULL;
  CHECK(shmwarden_open(SHMWARDEN_SHM, NULL, SHMWARDEN_CREATE, 1, SHMWARDEN_DEFAULT, &object) ==
        -EINVAL);
  CHECK(shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE, 0, SHMWARDEN_DEFAULT, &object) ==
        -EINVAL);
  CHECK(shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE, UINT64_MAX, SHMWARDEN_DEFAULT,
                       &object) < 0);
  CHECK(shmwarden_track((shmwarden_kind)9, name, SHMWARDEN_DEFAULT, 0) == -EINVAL);
  CHECK(shmwarden_track(SHMWARDEN_SHM, name, SHMWARDEN_DEFAULT, 0) == -ENOENT);
  CHECK(shmwarden_lock_acquire("lock", 0, 0, &lock) == -EINVAL);
  CHECK(shmwarden_lock_acquire("/no/such/lock", 1, 0, &lock) == -ENOENT);
  CHECK(shmwarden_pick(NULL, 0, NULL, &lock) == -EINVAL);
  shmwarden_close(NULL);
  return 0;
}
