// A Usage for people and for programs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tracker/usage/shares.h"

namespace shmwarden {

// With a grouping there is one table of everything. Without, one for each account.
void PrintUsage(const Usage& usage, std::optional<Grouping> by);
void PrintUsageAsJson(const Usage& usage, std::optional<Grouping> by);

// "orphaned: python3 train.py (Slurm job 8123)", and the like. It is not yet made printable.
std::string DescribeShare(const Usage& usage, const Share& share, Grouping grouping);
// What could not be seen and how to see it, as whole sentences in printable text.
std::vector<std::string> ListBlindSpots(const Usage& usage);

}  // namespace shmwarden
