#include "schema/job_file_marks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "common/sys/fd.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

// By the bits for execution alone, since release 0.1 made its originals with 0600.
JobFileMode JobFileModeOf(const struct statx& facts) {
  if ((facts.stx_mode & S_IXGRP) != 0) return JobFileMode::kForAGuest;
  return (facts.stx_mode & S_IXUSR) != 0 ? JobFileMode::kForALostOne : JobFileMode::kOriginal;
}

bool IsFileOfARun(const struct statx& facts) { return (facts.stx_mode & S_IXOTH) != 0; }

void MarkAsHavingGuests(int job_file, const struct statx& facts) {
  fchmod(job_file, (facts.stx_mode & ACCESSPERMS) | S_ISVTX);
}

bool HasGuests(const struct statx& facts) { return (facts.stx_mode & S_ISVTX) != 0; }

void ReportLostLine(int job_file) {
  const auto facts = StatAt(job_file, "");
  if (!facts || HasLostALine(job_file)) return;
  // This can cut off a line that has just come, and then that one too is reported as lost.
  if (facts->stx_size == 0 && (FileSizeLimit() == 0 || ftruncate(job_file, 1) != 0)) return;
  if (fallocate(job_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1) == 0) return;
  // A plain write would go to the end. This is the last resort, since it can raise SIGBUS.
  if (HasLostALine(job_file)) return;
  if (const Mapping start(job_file, 1, PROT_WRITE); start) *start.data() = '\0';
}

bool HasLostALine(int job_file) {
  char first = 0;
  return pread(job_file, &first, 1, 0) == 1 && first == '\0';
}

bool WasTrimmedByRelease01(int job_file, const struct statx& facts) {
  std::array<char, 2> start{};
  return (facts.stx_mode & S_IROTH) == 0 &&
         pread(job_file, start.data(), start.size(), 0) == std::ssize(start) &&
         start == decltype(start){};
}

void MarkAsPassedOn(int job_file, int32_t pid) {
  struct flock byte {
    .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = pid, .l_len = 1
  };
  fcntl(job_file, F_OFD_SETLK, &byte);
}

bool IsStillPassedOn(int job_file, int32_t pid) {
  struct flock byte {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = pid, .l_len = 1
  };
  return fcntl(job_file, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}

}  // namespace shmwarden
