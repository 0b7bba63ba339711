/* deny CALL[,CALL...] COMMAND...: runs the command, and all that it starts, without those calls. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int Deny(unsigned call, unsigned failure) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | failure),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof filter / sizeof filter[0], filter};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    unsigned call;
    unsigned failure;
  } kFaults[] = {
      {"pidfd_open", SYS_pidfd_open, ENOSYS},
      {"name_to_handle_at", SYS_name_to_handle_at, EPERM},
      {"inotify_init", SYS_inotify_init1, EMFILE},
      {"inotify_add_watch", SYS_inotify_add_watch, ENOSPC},
      {"close_range", SYS_close_range, ENOSYS},
      {"fallocate", SYS_fallocate, EOPNOTSUPP},
  };
  if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return 2;
  for (size_t index = 0; index < sizeof kFaults / sizeof kFaults[0]; ++index) {
    if (strstr(argv[1], kFaults[index].name) == NULL) continue;
    if (Deny(kFaults[index].call, kFaults[index].failure) != 0) return 2;
  }
  execvp(argv[2], argv + 2);
  perror(argv[2]);
  return 2;
}
