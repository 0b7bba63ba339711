// The numbers of system calls that are newer than the oldest headers that we build with. Since
// Linux 5.1 a new call gets one number on every processor that we run on.
#pragma once

namespace shmwarden {

inline constexpr long kPidfdSendSignalCall = 424;
inline constexpr long kPidfdOpenCall = 434;
inline constexpr long kCloseRangeCall = 436;

}  // namespace shmwarden
