// What `shmwarden node` tells the commands, and what it exchanges with its tasks. Each is one line
// of JSON. A reader takes any line, and gives empty fields for what it does not understand.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/identity.h"
#include "schema/json_writer.h"

namespace shmwarden {

struct NodeQuestion {
  enum About : uint8_t { kStatus, kOneName, kAllNames, kKeep };
  About about = kStatus;
  std::string name;  // An entry of /dev/shm.
};

// The first line of each answer. The counts are for root alone, and start with the node.
struct NodeStatus {
  int32_t pid = 0;
  uint64_t pid_namespace = 0;  // In which its pids count.
  bool reclaims = false;
  uint64_t objects = 0;
  uint64_t without_maker = 0;
  uint64_t rescans = 0;
  uint64_t reclaimed = 0;
  uint64_t reclaimed_bytes = 0;
};

struct MakerFacts {
  ProcessKey key;  // The start is a guess if it had gone before that was read.
  uint32_t uid = 0;
  std::string command;
  Placement placement;
  std::string unit;

  bool operator==(const MakerFacts&) const = default;
};

// Each further line. An empty one ends an answer that is whole.
struct MakerView {
  MakerFacts maker;
  std::vector<std::string> names;
  bool job_goes_on = false;  // It was in a cgroup that --cgroup names, and that has not ended.
  // The rest is given only for one name.
  Identity identity;
  bool will_go = false;
  std::string outlook;  // When it goes or why it stays, for people. Empty if no flag names it.
};

// Asks a task to remove that entry of /dev/shm, whose cgroup has ended.
struct ReclaimOrder {
  std::string name;
  Identity identity;
  MakerFacts maker;
  SystemTime judged;  // What has come into a directory since then, the node has not seen.
};

struct ReclaimOutcome {
  enum Verdict : uint8_t {
    kLater,  // Something stands in the way that may pass.
    kInUse,  // It is to go as soon as its last user has.
    kNever,
    kRemoved,
  };
  std::string name;
  Verdict verdict = kLater;
  uint64_t bytes = 0;
  std::string why;
};

// With their newlines.
std::string ToLine(const NodeQuestion& question);
std::string ToLine(const NodeStatus& status);
std::string ToLine(const MakerView& view);
std::string ToLine(const ReclaimOrder& order);
std::string ToLine(const ReclaimOutcome& outcome);

NodeQuestion ReadNodeQuestion(std::string_view line);
NodeStatus ReadNodeStatus(std::string_view line);
MakerView ReadMakerView(std::string_view line);
ReclaimOrder ReadReclaimOrder(std::string_view line);
ReclaimOutcome ReadReclaimOutcome(std::string_view line);

// For the formats that hold these as a part.
class JsonReader;
JsonWriter& WriteFields(JsonWriter& json, const MakerFacts& maker);
JsonWriter& WriteFields(JsonWriter& json, const NodeStatus& status);
MakerFacts ReadMakerFacts(JsonReader& fields);

}  // namespace shmwarden
