// Gathers the rules of a new run, and puts them in the environment for its processes.
#pragma once

#include <string>
#include <vector>

#include "schema/rule.h"
#include "tracker/cli/command.h"

namespace shmwarden {

bool IsNative(const Arguments& arguments);
// Fails for flags that cannot be followed, before anything is started.
Status CheckRuleFlags(const Arguments& arguments);
// `tmpdir` is empty without --tmpdir. It warns of a bad rule file, and then nothing is reclaimed.
std::vector<Rule> GatherRules(const Arguments& arguments, const std::string& tmpdir);
void ExportRules(const std::vector<Rule>& rules);

}  // namespace shmwarden
