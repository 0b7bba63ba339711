/* shmwarden's C interface: objects that are removed when their creator dies.
 *
 * A function that returns int gives 0, or the number that it describes, on success. On failure it
 * gives a negative errno, and shmwarden_last_error() says what went wrong. All are safe across
 * threads and fork. None waits more than 2 s for the tracker, which is started when needed.
 *
 * None throws. If a callback does, its call ends with -ECANCELED. If the library runs out of memory
 * or finds a fault in itself, it stops tracking for good, and what the process owns is kept;
 * without a journal, only what it then unregisters. A thread can be cancelled only in a callback,
 * or while it waits for a lock. */
#ifndef SHMWARDEN_SHMWARDEN_H_
#define SHMWARDEN_SHMWARDEN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHMWARDEN_API __attribute__((visibility("default")))

typedef enum shmwarden_kind {
  SHMWARDEN_SHM = 1,  /* named as for shm_open */
  SHMWARDEN_SEM,      /* named as for sem_open */
  SHMWARDEN_FILE,     /* a path */
  SHMWARDEN_DIR,      /* a path; the tracker removes it with all that is in it */
  SHMWARDEN_SYSV_SHM, /* a key ("8080", "0x1f90"), "id:17", or to create one without a key, NULL */
  SHMWARDEN_SYSV_SEM,
  SHMWARDEN_MQ, /* named as for mq_open; its mqd_t is what shmwarden_fd gives */
  SHMWARDEN_SYSV_MSG
} shmwarden_kind;

/* The object is removed when... */
typedef enum shmwarden_lifetime {
  SHMWARDEN_DEFAULT = 0, /* as before, or for a new object SHMWARDEN_CREATOR */
  SHMWARDEN_CREATOR,     /* its owner dies */
  SHMWARDEN_JOB,         /* its owner, and all that it forks from now on, have gone */
  SHMWARDEN_LAST_USER    /* its owner has gone, and every attacher has gone or closed it */
} shmwarden_lifetime;

typedef enum shmwarden_role { SHMWARDEN_AS_CREATOR = 0, SHMWARDEN_AS_ATTACHER } shmwarden_role;

typedef enum shmwarden_opening {
  SHMWARDEN_CREATE = 0,
  SHMWARDEN_ATTACH,
  SHMWARDEN_CREATE_OR_ATTACH
} shmwarden_opening;

SHMWARDEN_API const char* shmwarden_version(void);
/* Of this thread's last failure. Valid until its next. */
SHMWARDEN_API const char* shmwarden_last_error(void);

/* Objects ---------------------------------------------------------------------------------- */

typedef struct shmwarden_object shmwarden_object;

/* `size` is the bytes of a segment or a file, the first value of a semaphore, or the number of
 * semaphores in a System V set. An attach to a segment or a set fails if it is smaller than that.
 * A new object is private to the user. A POSIX segment appears whole, with its pages reserved.
 * If no tracker can be had, the object is opened all the same, untracked, and the first create says
 * so on stderr. */
SHMWARDEN_API int shmwarden_open(shmwarden_kind kind, const char* name, shmwarden_opening opening,
                                 uint64_t size, shmwarden_lifetime lifetime,
                                 shmwarden_object** object);

/* Zero it first, and set struct_size to its sizeof. */
typedef struct shmwarden_open_options {
  size_t struct_size;
  uint64_t size;
  shmwarden_opening opening;
  shmwarden_lifetime lifetime;
  /* Of a new object, such as 0640, whatever the umask. Whoever may read a directory may also enter
   * it. With 0 it is private to the user. */
  unsigned mode;
  /* Only for an attach, and not to a semaphore or a System V queue. A write to its data is then a
   * fault. */
  int read_only;
} shmwarden_open_options;

SHMWARDEN_API int shmwarden_open_with(shmwarden_kind kind, const char* name,
                                      const shmwarden_open_options* options,
                                      shmwarden_object** object);
/* Unmaps it and frees the handle. The object stays until its lifetime ends. */
SHMWARDEN_API void shmwarden_close(shmwarden_object* object);
/* Removes its name now, unless a successor has it. A directory must be empty. */
SHMWARDEN_API int shmwarden_remove(shmwarden_object* object);
/* Does now what this process's death would do, and returns 1 if that removes it, with a directory's
 * contents. So it returns 0 for a handle that did not create it, in a fork, for what has been kept
 * or has another owner by now, and for another lifetime than SHMWARDEN_CREATOR. It asks the
 * tracker. */
SHMWARDEN_API int shmwarden_remove_if_owner(shmwarden_object* object);

SHMWARDEN_API int shmwarden_created(const shmwarden_object* object);
SHMWARDEN_API const char* shmwarden_name(const shmwarden_object* object);
SHMWARDEN_API uint64_t shmwarden_size(const shmwarden_object* object);
/* Each of these gives NULL or -1 for a kind that has none. */
SHMWARDEN_API void* shmwarden_data(const shmwarden_object* object);
SHMWARDEN_API int shmwarden_fd(const shmwarden_object* object);
SHMWARDEN_API int shmwarden_sysv_id(const shmwarden_object* object);
SHMWARDEN_API void* shmwarden_semaphore(const shmwarden_object* object); /* a sem_t* */

/* Ownership, by name ------------------------------------------------------------------------ */

/* These two return as soon as the record is safe, without waiting for the tracker. So a claim on
 * another's object is not refused: it counts as an attach. The owner's unregister keeps an object
 * that still exists. */
SHMWARDEN_API int shmwarden_register(shmwarden_kind kind, const char* name, shmwarden_role role,
                                     shmwarden_lifetime lifetime);
SHMWARDEN_API int shmwarden_unregister(shmwarden_kind kind, const char* name);

/* These four wait for the tracker's answer. After -ETIMEDOUT the request may still take effect. */
/* Makes `pid`, or with 0 this process, the owner. -EBUSY if another owner lives. */
SHMWARDEN_API int shmwarden_track(shmwarden_kind kind, const char* name,
                                  shmwarden_lifetime lifetime, int pid);
/* The owner lets the object outlive it. */
SHMWARDEN_API int shmwarden_keep(shmwarden_kind kind, const char* name);
/* Makes this process the owner, whoever was. */
SHMWARDEN_API int shmwarden_adopt(shmwarden_kind kind, const char* name,
                                  shmwarden_lifetime lifetime);
/* The owner gives the object to `pid`. */
SHMWARDEN_API int shmwarden_transfer(shmwarden_kind kind, const char* name, int pid);

/* Queries ----------------------------------------------------------------------------------- */

/* Later releases may add fields at the end of this, and of shmwarden_holder. */
typedef struct shmwarden_resource {
  shmwarden_kind kind;
  const char* name;
  uint64_t bytes;
  shmwarden_lifetime lifetime;
  const char* state;
  int owner_pid; /* 0 if it has only attachers */
  const char* owner_command;
  size_t attachers;
} shmwarden_resource;

/* Calls `each` for every resource, until it returns other than 0. */
SHMWARDEN_API int shmwarden_list(int (*each)(const shmwarden_resource* resource, void* context),
                                 void* context);
/* Sends one request of the socket protocol. Give the reply to shmwarden_free. */
SHMWARDEN_API int shmwarden_query(const char* request, char** reply);
SHMWARDEN_API void shmwarden_free(char* reply);

/* Locks ------------------------------------------------------------------------------------- */

typedef struct shmwarden_lock shmwarden_lock;

typedef struct shmwarden_holder {
  int slot;
  int pid;   /* 0 if the file has no stamp */
  int alive; /* 0 where that cannot be told from here */
  const char* host;
  const char* command;
  const char* description;
} shmwarden_holder;

/* Takes one of the files PATH.0 to PATH.(slots-1), and returns its number. A negative timeout waits
 * for ever. -ETIMEDOUT names the holders; -EINTR comes after a signal handler has run. After
 * either, a thread that calls again within a second keeps its place among the waiters. */
SHMWARDEN_API int shmwarden_lock_acquire(const char* path, int slots, int64_t timeout_ms,
                                         shmwarden_lock** lock);
/* Waits for a free slot without taking it. */
SHMWARDEN_API int shmwarden_lock_wait(const char* path, int slots, int64_t timeout_ms);
SHMWARDEN_API int shmwarden_lock_holders(const char* path, int slots,
                                         int (*each)(const shmwarden_holder* holder, void* context),
                                         void* context);
/* Holds the least-used choice, and returns its index. `prefix` may be NULL. */
SHMWARDEN_API int shmwarden_pick(const char* const* choices, size_t count, const char* prefix,
                                 shmwarden_lock** lock);

/* Zero it first, and set struct_size to its sizeof. */
typedef struct shmwarden_pick_options {
  size_t struct_size;
  /* With NULL, they are the devices that `variable` lists, or else the machine's GPUs. */
  const char* const* choices;
  size_t choice_count;
  /* With choices: one that this variable does not list gets a warning on stderr. Without them, NULL
   * stands for CUDA_VISIBLE_DEVICES. The variable is only read. */
  const char* variable;
  const char* prefix;
  int max_users; /* It waits for choices with fewer users than this. With 0 it never waits. */
  int count;     /* How many to hold, all or none. 0 stands for 1. */
} shmwarden_pick_options;

/* Returns the index of the first choice that it holds. It waits as shmwarden_lock_acquire does. */
SHMWARDEN_API int shmwarden_pick_with(const shmwarden_pick_options* options, int64_t timeout_ms,
                                      shmwarden_lock** lock);
/* The choices that a pick holds, by a `number` from 0, and then NULL. `index` may be NULL. */
SHMWARDEN_API const char* shmwarden_lock_choice(const shmwarden_lock* lock, size_t number,
                                                int* index);
/* Frees the handle, whatever it returns. In the child of a fork it does nothing else. */
SHMWARDEN_API int shmwarden_lock_release(shmwarden_lock* lock);

#ifdef __cplusplus
}
#endif

#endif /* SHMWARDEN_SHMWARDEN_H_ */
