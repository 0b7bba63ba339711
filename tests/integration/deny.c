/* deny FAULT[,FAULT...] COMMAND...: runs the command, and all that it starts, on a poorer kernel.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Holds if those bits of that argument have that value, so with no bits it always does. */
struct Condition {
  unsigned argument;
  unsigned bits;
  unsigned value;
};

struct Fault {
  const char* name;
  unsigned call;
  unsigned failure;
  struct Condition when[2];
};

/* Old headers lack these numbers, which are the same on every processor. */
enum { kPidfdOpen = 434, kCloseRange = 436 };

static const struct Fault kFaults[] = {
    {"pidfd_open", kPidfdOpen, ENOSYS},
    {"name_to_handle_at", SYS_name_to_handle_at, EPERM},
    {"inotify_init", SYS_inotify_init1, EMFILE},
    {"inotify_add_watch", SYS_inotify_add_watch, ENOSPC},
    {"close_range", kCloseRange, ENOSYS},
    {"fallocate", SYS_fallocate, EOPNOTSUPP},
    {"statx", SYS_statx, ENOSYS},
    /* As a profile that is older than the call. The C library has no fallback for that. */
    {"statx_forbidden", SYS_statx, EPERM},
    {"tmpfile", SYS_openat, EOPNOTSUPP, {{2, O_TMPFILE, O_TMPFILE}}},
    {"fanotify", SYS_fanotify_init, ENOSYS},
    /* As gVisor. */
    {"lease", SYS_fcntl, EINVAL, {{1, ~0U, F_SETLEASE}}},
    /* As tmpfs before Linux 5.3. */
    {"write_lease", SYS_fcntl, EAGAIN, {{1, ~0U, F_SETLEASE}, {2, ~0U, F_WRLCK}}},
    /* As qemu-user: a process that would end without a signal to its parent. */
    {"quiet_clone", SYS_clone, EINVAL, {{0, CSIGNAL | CLONE_THREAD, 0}}},
};

static int Deny(const struct Fault* fault) {
  const struct Condition* when = fault->when;
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fault->call, 0, 7),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[when[0].argument])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, when[0].bits),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, when[0].value, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[when[1].argument])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, when[1].bits),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, when[1].value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | fault->failure),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof filter / sizeof filter[0], filter};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static const struct Fault* FaultNamed(const char* name) {
  for (size_t index = 0; index < sizeof kFaults / sizeof kFaults[0]; ++index) {
    if (strcmp(name, kFaults[index].name) == 0) return &kFaults[index];
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return 2;
  for (const char* name = strtok(argv[1], ","); name != NULL; name = strtok(NULL, ",")) {
    const struct Fault* fault = FaultNamed(name);
    if (fault != NULL && Deny(fault) == 0) continue;
    fprintf(stderr, "deny: cannot deny %s\n", name);
    return 2;
  }
  execvp(argv[2], argv + 2);
  perror(argv[2]);
  return 2;
}
