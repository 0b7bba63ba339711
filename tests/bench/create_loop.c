/* create_loop HOW COUNT [PER_SECOND]: makes that many segments of one page, and prints the
 * microseconds that each took. HOW is "keep", or "unlink" to remove each at once.
 */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double Microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int unlinks = strcmp(argv[1], "unlink") == 0;
  const long count = strtol(argv[2], NULL, 10);
  const double period = argc > 3 ? 1e6 / strtod(argv[3], NULL) : 0;
  const double start = Microseconds();
  for (long number = 0; number < count; ++number) {
    char name[64];
    snprintf(name, sizeof name, "/frame_%d_%06ld", getpid(), number);
    const int fd = shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0600);
    if (fd < 0 || ftruncate(fd, 4096) != 0 || close(fd) != 0) return 1;
    if (unlinks && shm_unlink(name) != 0) return 1;
    while (period > 0 && Microseconds() - start < (double)number * period) {
    }
  }
  printf("%f\n", (Microseconds() - start) / (double)count);
  return 0;
}
