/* start_loop PROGRAM: prints the microseconds that it takes to start it and wait for its end. */
#define _POSIX_C_SOURCE 200809L
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

extern char** environ;

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

int main(int argc, char** argv) {
  enum { kStarts = 200 };
  if (argc != 2) return 2;
  const double start = Now();
  for (int count = 0; count < kStarts; ++count) {
    int status = 0;
    if (posix_spawn(NULL, argv[1], NULL, NULL, argv + 1, environ) != 0) return 1;
    if (wait(&status) < 0 || status != 0) return 1;
  }
  printf("%f\n", (Now() - start) / kStarts);
  return 0;
}
