/* reaper self|child|polling NAME: becomes a subreaper, has itself or its one child create a
 * segment, waits until it has no children, and prints how many it has reaped. It then waits for its
 * input to end.
 */
#define _GNU_SOURCE
#include <shmwarden/shmwarden.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int Create(const char* name) {
  shmwarden_object* object = NULL;
  return shmwarden_open(SHMWARDEN_SHM, name, SHMWARDEN_CREATE, 64, SHMWARDEN_DEFAULT, &object);
}

int main(int argc, char** argv) {
  if (argc != 3 || prctl(PR_SET_CHILD_SUBREAPER, getpid() != 1) != 0) return 2;
  const int by_itself = strcmp(argv[1], "self") == 0;
  if (by_itself && Create(argv[2]) != 0) return 1;
  if (fork() == 0) _exit(by_itself ? 0 : Create(argv[2]));
  int reaped = 0;
  const int options = strcmp(argv[1], "polling") == 0 ? WNOHANG : 0;
  for (pid_t pid = 0; (pid = waitpid(-1, NULL, options)) >= 0; usleep(1000)) reaped += pid > 0;
  printf("%d\n", reaped);
  (void)fflush(stdout);
  while (getchar() != EOF) {
  }
  return 0;
}
