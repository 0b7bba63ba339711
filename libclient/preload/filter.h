// Tells, at next to no cost, the paths that cannot matter to a run from the few that may.
//
// It goes by the run's hints, which are patterns for one part of a path, with a slash between them.
// Each is the real name of /dev/shm, or a part of a rule's glob, and has no wildcard but "*". A
// path that reaches such a place through a link of another name is missed.
#pragma once

namespace shmwarden::preload {

bool MayMatter(int directory, const char* name);
// At any depth. It can cost a system call, so it is for calls that are rare.
bool MayLieUnderShm(int directory, const char* name);
// For a call that creates nothing, and so is not worth a system call.
bool IsPlainlyInShm(const char* name);
void ForgetWorkingDirectory();

}  // namespace shmwarden::preload
