/* open_loop PATH FLAGS: prints the nanoseconds that one open and close of an ordinary file takes.
 */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  enum { kCalls = 30000 };
  if (argc != 3) return 2;
  const int flags = (int)strtol(argv[2], NULL, 10);
  const double start = Now();
  for (int call = 0; call < kCalls; ++call) {
    if (close(open(argv[1], flags, 0600)) != 0) return 1;
  }
  printf("%f\n", (Now() - start) / kCalls);
  return 0;
}
