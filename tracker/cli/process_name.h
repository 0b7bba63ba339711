// What `ps` and `pkill` call this process.
#pragma once

#include <string_view>

namespace shmwarden {

enum class WithArguments : bool { kNo, kYes };

// For a process whose end would harm the user's program: `pkill shmwarden` misses that program, so
// it must miss this process too.
void TakeName(std::string_view name, WithArguments arguments);

}  // namespace shmwarden
