// What a job file says apart from its lines. None of it takes any room.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace shmwarden {

// A process that cannot get at its job's file makes a copy, whose lock says nothing of the job's
// other processes. The file's mode tells which it is. Anyone may read it, so that a member that has
// changed its user can open it again through its descriptor. Its directory keeps the others out.
enum class JobFileMode : uint16_t {
  kOriginal = 0644,
  kForALostOne = 0744,
  // The original is in another scope. Our tracker must read that, or else keep the job's objects.
  kForAGuest = 0754,
  kOfARun = 0645,  // An original too, and JobFileModeOf gives it as one.
};
JobFileMode JobFileModeOf(const struct statx& facts);
bool IsFileOfARun(const struct statx& facts);

// Its tracker notes this when it reads a guest's line, so that a successor knows it too.
void MarkAsHavingGuests(int job_file, const struct statx& facts);
bool HasGuests(const struct statx& facts);

// A member that could not write a line sets the file's first byte to zero, for which it needs no
// right but its descriptor.
void ReportLostLine(int job_file);
bool HasLostALine(int job_file);
// Release 0.1 frees the first page of a long file too, which would look like that report.
bool WasTrimmedByRelease01(int job_file, const struct statx& facts);

// Under `run --native` one file serves many programs. So each that passes its descriptor to workers
// first locks the byte whose number is its pid, and that lock lasts as long as any of them.
void MarkAsPassedOn(int job_file, int32_t pid);
// Also true if the kernel cannot tell.
bool IsStillPassedOn(int job_file, int32_t pid);

}  // namespace shmwarden
