// The protocol's words, for the encoder and the decoder alone.
#pragma once

#include <array>
#include <string_view>

#include "schema/message.h"

namespace shmwarden {

struct OpSpec {
  Op op;
  std::string_view name;
  bool needs_resource;
};

inline constexpr auto kOps = std::to_array<OpSpec>({
    {Op::kHello, "hello", false},
    {Op::kRegister, "register", true},
    {Op::kUnregister, "unregister", true},
    {Op::kAdopt, "adopt", true},
    {Op::kTransfer, "transfer", true},
    {Op::kStatus, "status", false},
    {Op::kList, "list", false},
    {Op::kJobs, "jobs", false},
    {Op::kHistory, "history", false},
    {Op::kWatch, "watch", false},
    {Op::kSweep, "sweep", false},
    {Op::kSettle, "settle", true},
    {Op::kClean, "clean", true},
    {Op::kReap, "reap", false},
    {Op::kStop, "stop", false},
    {Op::kJoin, "join", false},
    {Op::kIntend, "intend", false},
    {Op::kForget, "forget", true},
    {Op::kShare, "share", false},
    {Op::kCountDown, "count-down", true},
});

struct FlagSpec {
  Flag flag;
  std::string_view name;
};

inline constexpr auto kFlags = std::to_array<FlagSpec>({
    {kMade, "made"},
    {kFollowsFork, "follows_fork"},
    {kEndsAtExec, "ends_at_exec"},
    {kCounted, "counted"},
    {kExpected, "expected"},
    {kOrAttach, "or_attach"},
    {kHoldOnly, "hold_only"},
    {kWholeTree, "whole_tree"},
    {kKillOrphans, "kill_orphans"},
});

constexpr std::string_view NoteKey(Op op) { return op == Op::kJoin ? "command" : "origin"; }

}  // namespace shmwarden
