// The rule files' orders to keep, for those who remove what no run has judged by them.
#pragma once

#include <vector>

#include "schema/rule.h"
#include "tracker/cli/survey.h"

namespace shmwarden {

class KeepRules {
 public:
  static KeepRules Read();

  // False if a file has a fault, and so may lack one.
  bool are_whole() const { return are_whole_; }
  // Whether one is for that object, or for anything in it. True also if they are not whole.
  bool Cover(const ShmEntry& entry) const;

 private:
  bool CoverAt(const std::string& path) const;

  std::vector<Rule> rules_;
  bool are_whole_ = true;
};

}  // namespace shmwarden
