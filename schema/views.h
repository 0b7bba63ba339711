// What queries answer. The tracker writes these, and the command line reads and prints them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/json_writer.h"
#include "schema/model.h"
#include "schema/rows.h"

namespace shmwarden {

namespace state {
inline constexpr std::string_view kOwned = "owned";
inline constexpr std::string_view kOrphaned = "orphaned";  // Its job has only workers left.
inline constexpr std::string_view kKept = "kept";          // Its owner let it stay.
inline constexpr std::string_view kUnowned = "unowned";    // It has only attachers.
inline constexpr std::string_view kExpected = "expected";  // It has not been made yet.
inline constexpr std::string_view kDue = "due";
inline constexpr std::string_view kWaiting = "waiting";  // It is due, and someone still needs it.
inline constexpr std::string_view kLeft = "left";        // A run made it, and no rule reclaims it.
// No state of its own, but the word for an orphaned job that looks like a daemon.
inline constexpr std::string_view kDetached = "detached";
inline constexpr std::array kAll{kOwned,    kOrphaned, kDetached, kKept, kUnowned,
                                 kExpected, kDue,      kWaiting,  kLeft};
}  // namespace state

struct ProcessView {
  int32_t pid = 0;
  std::string command;
  bool alive = false;
  Placement placement;
};

struct ResourceView {
  Kind kind = Kind::kNone;
  std::string name;
  uint64_t bytes = 0;
  uint64_t allocated = 0;  // A segment takes no room until it is written to.
  ProcessView owner;       // pid 0 if it has only attachers.
  std::vector<int32_t> attachers;
  Lifetime lifetime = Lifetime::kCreator;
  std::string state;  // One of `state`, or from a later release another.
  JobId job = 0;
  bool orphaned = false;  // Its job's main process has gone, and its workers have not.
  uint64_t run = 0;
  SystemTime registered;
  Identity identity;
  std::string origin;
  std::string doubt;       // The name of a Doubt, or from a later release another. It may be empty.
  std::string reason;      // Why it waits or is in doubt, for people.
  bool by_python = false;  // The shim or shmwarden.SharedMemory owns it.
  Fate fate = Fate::kNone;
  bool saved = false;              // As in a Ruling.
  bool detached = false;           // It is orphaned, and that main process left with status 0.
  std::vector<std::string> alike;  // In a brief list: more names that this row stands for.
  std::optional<uint32_t> uid;     // Whose tracker has it, in a list of all users'.

  // Its owner on record has only asked for it to stay.
  bool is_kept_by_command() const {
    return fate == Fate::kKept && owner.command.starts_with("shmwarden keep ");
  }
  // The state as tables show it.
  std::string_view shown_state() const {
    return detached && state == state::kOrphaned ? state::kDetached : std::string_view(state);
  }
};

struct JobView {
  JobId id = 0;
  std::string command;
  bool orphaned = false;
  uint64_t resources = 0;
  std::vector<int32_t> members;  // Those that have spoken to the tracker.
  bool detached = false;

  // Whether its workers look stuck, and not like a daemon.
  bool is_stranded() const { return orphaned && !detached; }
};

struct StatusView {
  bool running = false;
  int32_t pid = 0;
  std::string version;
  std::string socket;
  std::string database;
  std::string log;
  SystemTime started;
  uint64_t processes = 0;
  uint64_t jobs = 0;
  uint64_t resources = 0;
  uint64_t reclaiming = 0;
  uint64_t reclaimed = 0;  // This and the next count from the tracker's start.
  uint64_t reclaimed_bytes = 0;
  uint64_t waiting = 0;
  uint64_t in_doubt = 0;
  std::vector<std::string> warnings;  // What the tracker cannot do here.
};

// With only the paths filled in.
StatusView StatusOfScope(const std::string& scope_path);

struct EventView {
  std::string event;  // registered, attached, transferred, kept, gone or reclaimed
  SystemTime time;
  Kind kind = Kind::kNone;
  std::string name;
  ProcessView process;
  std::optional<Cause> cause;  // This and `bytes` only if reclaimed.
  uint64_t bytes = 0;
};

template <typename Row>
struct Page {
  std::vector<Row> rows;
  uint64_t next = 0;  // 0 on the last page.
};

void Write(JsonWriter& json, const ResourceView& resource);
void Write(JsonWriter& json, const HistoryRow& entry);
void Write(JsonWriter& json, const JobView& job);
void Write(JsonWriter& json, const EventView& event);
// Into an object that is already open.
void WriteFields(JsonWriter& json, const StatusView& status);
void WritePids(JsonWriter& json, std::string_view key, const std::vector<int32_t>& pids);
void WriteTexts(JsonWriter& json, std::string_view key, const std::vector<std::string>& texts);

Page<ResourceView> ReadResources(std::string_view reply);
Page<HistoryRow> ReadHistory(std::string_view reply);
Page<JobView> ReadJobs(std::string_view reply);
StatusView ReadStatus(std::string_view reply);
std::optional<EventView> ReadEvent(std::string_view line);
std::vector<int32_t> ReadPids(std::string_view reply);

}  // namespace shmwarden
