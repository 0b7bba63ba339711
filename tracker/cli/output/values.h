// Reads and writes the values that people type and see.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/model.h"
#include "schema/rows.h"

namespace shmwarden {

// "90s", "1.5h", "2h30m", or a number of seconds. `option` is for the error.
Result<Duration> ParseDuration(std::string_view text, std::string_view option);
Result<int32_t> ParseCount(std::string_view text, std::string_view option);
// "4s", "12m", "3h", "2d".
std::string HumanDuration(Duration duration);
std::string LocalTime(SystemTime time);
// "1 segment", "3 segments".
std::string Counted(uint64_t count, std::string_view noun);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
// "process 4312 (train.py)".
std::string DescribeProcess(int32_t pid, std::string_view command);
// Empty if it is not known.
std::string SlurmJobCell(const Placement& placement);
std::string RankCell(const Placement& placement);
// "its owner, process 4312, died".
std::string DescribeCause(Cause cause, int32_t cause_pid);
// As one word for a shell.
std::string ShellWord(std::string_view text);
// A name matches with or without its leading slash, and as a path.
bool MatchesAny(Kind kind, const std::string& name, const std::vector<std::string>& globs);

size_t EditDistance(std::string_view one, std::string_view other);
// "; did you mean 'X'?", or "" if nothing is close.
std::string DidYouMean(std::string_view typed, const std::vector<std::string>& known);

}  // namespace shmwarden
