// Reads the user's rule file and the system's. docs/rules.md has the format.
#pragma once

#include <string>
#include <vector>

#include "schema/rule.h"

namespace shmwarden {

struct RuleFiles {
  struct Entry {
    Rule rule;
    std::string origin;  // "PATH:LINE"
  };

  // A rule whose glob starts with a variable that is not set is left out.
  static RuleFiles Read();

  std::vector<std::string> paths;  // Where it has looked, whether or not there is a file.
  std::vector<Entry> entries;
  // Each names a file and a line. With any, the entries may lack a rule that keeps something.
  std::vector<std::string> faults;
};

}  // namespace shmwarden
