// A rule for the objects that a run sees being made. `run` gathers them, from its flags and from
// the rule files, and passes them to its processes in the environment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schema/model.h"

namespace shmwarden {

// What an object with a path can be. One without has the name of its kind for its type.
namespace type {
inline constexpr std::string_view kFile = "file";
inline constexpr std::string_view kDir = "dir";
inline constexpr std::string_view kFifo = "fifo";
inline constexpr std::string_view kLink = "link";
inline constexpr std::string_view kSocket = "socket";
}  // namespace type

struct Rule {
  // In the order in which they are tried. The letters are in the environment, and never change.
  enum Source : char {
    kFlag = 'f',      // --keep and --reclaim, which outrank the program's own opt-out.
    kFiles = 'g',     // --files, which takes no directories.
    kRuleFile = 'r',  // The catalogue comes after these.
    kTmpdir = 't',    // The directory of --tmpdir, which `run` itself registers.
    kNative = 'v',    // It has no glob, and takes all that is seen without a rule.
  };

  Source source = kFlag;
  Fate fate = Fate::kLeft;
  std::string type;  // Empty for any type that has a path.
  std::string glob;  // Resolved, if the type has a path.

  // In both, `name` is the path if there is one.
  bool Matches(std::string_view its_type, const std::string& name) const;
  // A rule that keeps also covers what is inside a directory that it matches.
  bool Covers(std::string_view its_type, const std::string& name) const;
  bool IsFlagToKeep() const { return source == kFlag && fate == Fate::kKept; }
  bool IsFlagToReclaim() const { return source != kRuleFile && source != kTmpdir && !Stays(fate); }
  bool operator==(const Rule&) const = default;
};

// All the words for types.
std::vector<std::string_view> AllTypes();
bool TypeHasPath(std::string_view type);

// One line, which a shell or a scheduler can pass on as it is.
std::string EncodeRules(const std::vector<Rule>& rules);
// If any cannot be read, the result is one rule that leaves everything.
std::vector<Rule> DecodeRules(std::string_view text);
// It matches everything.
Rule RuleToLeaveAll();

}  // namespace shmwarden
