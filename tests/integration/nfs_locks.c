/* Preloaded, it makes flock behave as on NFS: a regular file must be open for writing to be locked
 * exclusively, and for reading to be shared. Unlike NFS it keeps such locks apart from those of
 * fcntl, so only flock itself can find one. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation) {
  struct stat facts;
  const int access = fcntl(fd, F_GETFL) & O_ACCMODE;
  const int lacks_access = ((operation & LOCK_EX) != 0 && access == O_RDONLY) ||
                           ((operation & LOCK_SH) != 0 && access == O_WRONLY);
  if (lacks_access && fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode)) {
    errno = EBADF;
    return -1;
  }
  return (int)syscall(SYS_flock, fd, operation);
}
