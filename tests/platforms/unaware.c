/* Knows nothing of shmwarden. It creates a segment and a semaphore called NAME, and waits. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (shm_open(argv[1], O_CREAT | O_EXCL | O_RDWR, 0600) < 0 ||
      sem_open(argv[1], O_CREAT | O_EXCL, 0600, 1) == SEM_FAILED) {
    perror(argv[1]);
    return 1;
  }
  puts("created");
  (void)fflush(stdout);
  while (getchar() != EOF) {
  }
  return 0;
}
