/* Is linked without libpthread. It holds a mutex while it creates the file PATH, and says what
 * unlocking that gave. A child of vfork then creates a second file. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  if (argc != 3 || pthread_mutex_lock(&mutex) != 0) return 2;
  if (open(argv[1], O_CREAT | O_EXCL | O_RDWR, 0600) < 0) return 1;
  printf("%d\n", pthread_mutex_unlock(&mutex));

  /* NOLINTBEGIN(clang-analyzer-*): programs do this, though POSIX does not allow it. */
  if (vfork() == 0) _exit(open(argv[2], O_CREAT | O_EXCL | O_RDWR, 0600) < 0);
  /* NOLINTEND(clang-analyzer-*) */
  int status = 0;
  return wait(&status) < 0 || status != 0;
}
