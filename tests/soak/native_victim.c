// A victim for `run --native`: native_victim SEGMENT LOCK_FILE. It makes those two, says so, and
// then makes and unlinks segments until it is killed. It writes to none, so /dev/shm may be full.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kCreate = O_RDWR | O_CREAT | O_EXCL, kMostLeft = 16 };

static void Require(int succeeded, const char* name) {
  if (succeeded) return;
  perror(name);
  exit(1);
}

static void MakeSegment(const char* name) {
  const int fd = shm_open(name, kCreate, 0600);
  Require(fd >= 0 && ftruncate(fd, 4096) == 0, name);
  close(fd);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  MakeSegment(argv[1]);
  Require(open(argv[2], kCreate, 0600) >= 0, argv[2]);
  Require(write(STDOUT_FILENO, "\n", 1) == 1, "stdout");
  for (unsigned long number = 0;; ++number) {
    char name[256];
    snprintf(name, sizeof name, "%s-%lu", argv[1], number);
    MakeSegment(name);
    if (number >= kMostLeft || number % 2 == 0) Require(shm_unlink(name) == 0, name);
    // Unchecked, it would fill its journal and have the soak wait for the tracker to read it all.
    usleep(50);
  }
}
