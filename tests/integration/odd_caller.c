/* odd_caller WAY PATH: creates PATH, or starts `touch PATH`, in a way that a wrapper could break.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char* path;
static volatile sig_atomic_t handled;

static void Create(void) { close(open(path, O_CREAT | O_WRONLY, 0600)); }

static void OnAlarm(int number) {
  (void)number;
  unlink(path);
  Create();
  ++handled;
}

static void* Nothing(void* argument) { return argument; }

/* With a second thread the allocator takes its lock, so a handler that allocates hangs. */
static int InHandler(int flags) {
  pthread_t thread;
  pthread_create(&thread, NULL, Nothing, NULL);
  pthread_join(thread, NULL);
  struct sigaction action = {.sa_handler = OnAlarm, .sa_flags = flags};
  sigaction(SIGALRM, &action, NULL);
  while (handled < 1000) {
    const struct itimerval once = {{0, 0}, {0, 50}};
    const sig_atomic_t before = handled;
    setitimer(ITIMER_REAL, &once, NULL);
    while (handled == before) {
      void* volatile memory = malloc(5000);
      free(memory);
    }
  }
  return 0;
}

static void MakeSegment(int number) {
  (void)number;
  close(shm_open(strrchr(path, '/'), O_CREAT | O_RDWR, 0600));
}

static int WithSignalsBlocked(void) {
  sigset_t all;
  signal(SIGALRM, OnAlarm);
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  Create();
  return 0;
}

static void* CreateInThread(void* argument) {
  Create();
  return argument;
}

/* As in a worker of PyTorch's. A new thread's stack holds nothing but zeros. */
static int BesideAHandler(void) {
  pthread_t thread;
  const struct sigaction action = {.sa_handler = OnAlarm, .sa_flags = SA_NODEFER};
  sigaction(SIGBUS, &action, NULL);
  return pthread_create(&thread, NULL, CreateInThread, NULL) || pthread_join(thread, NULL);
}

/* Any call to make a socket would kill it. */
static int InSandbox(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) != 0) return 1;
  Create();
  return 0;
}

static int AfterVfork(void) {
  if (vfork() == 0) {
    Create();
    execl("/bin/sh", "sh", "-c", "rm $0; touch $0", path, NULL);
    _exit(127);
  }
  int status = 0;
  wait(&status);
  return status;
}

static int Is(const char* way, const char* word) { return strcmp(way, word) == 0; }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* way = argv[1];
  path = argv[2];
  char* words[] = {"touch", path, NULL};
  char line[512];
  snprintf(line, sizeof line, "touch '%s'; echo \"$0\" $# 'it'\\''s'; exit 3", path);
  if (Is(way, "handler")) return InHandler(0);
  if (Is(way, "nodefer")) return InHandler(SA_NODEFER);
  if (Is(way, "segment")) return signal(SIGUSR1, MakeSegment) == SIG_ERR || raise(SIGUSR1);
  if (Is(way, "blocked")) return WithSignalsBlocked();
  if (Is(way, "beside")) return BesideAHandler();
  if (Is(way, "sandbox")) return InSandbox();
  if (Is(way, "vfork")) return AfterVfork();
  if (Is(way, "system")) return WEXITSTATUS(system(line));
  if (Is(way, "popen")) return WEXITSTATUS(pclose(popen(line, "w")));
  if (Is(way, "execlp")) execlp("touch", "touch", path, NULL);
  if (Is(way, "execle")) execle("/bin/touch", "touch", path, NULL, environ);
  if (Is(way, "fexecve")) fexecve(open("/bin/touch", O_PATH), words, environ);
  if (Is(way, "spawn"))
    return posix_spawnp(NULL, "touch", NULL, NULL, words, environ) + (wait(NULL) < 0);
  if (!Is(way, "dlerror") || dlopen("no-such-library", RTLD_NOW) != NULL) return 2;
  fclose(fopen("/dev/null", "w"));
  puts(dlerror());
  Create();
  return 0;
}
