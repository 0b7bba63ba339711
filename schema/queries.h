// What a client can ask of the tracker that changes no ownership. docs/protocol.md has the answers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "schema/model.h"

namespace shmwarden {

// Which rows are wanted. A field that is empty or 0 lets all through.
struct Filter {
  Kind kind = Kind::kNone;
  std::string name;  // Only with a kind.
  JobId job = 0;
  uint64_t run = 0;

  bool operator==(const Filter&) const = default;
};

struct Paging {
  uint64_t after = 0;  // The `next` of the page before.
  uint64_t limit = 0;  // At most so many rows, if it is not 0.

  bool operator==(const Paging&) const = default;
};

namespace op {

struct Hello {
  static constexpr std::string_view kName = "hello";
  bool operator==(const Hello&) const = default;
};

struct GetStatus {
  static constexpr std::string_view kName = "status";
  bool operator==(const GetStatus&) const = default;
};

struct ListResources {
  static constexpr std::string_view kName = "list";
  Filter filter;
  Paging page;
  // For one who measures /dev/shm anyway. Those at its top get no sizes, and as many of them as
  // differ only in their names share a row.
  bool brief = false;
  bool operator==(const ListResources&) const = default;
};

struct ListJobs {
  static constexpr std::string_view kName = "jobs";
  Paging page;
  bool operator==(const ListJobs&) const = default;
};

struct ListHistory {
  static constexpr std::string_view kName = "history";
  Filter filter;
  Paging page;
  SystemTime since;
  bool operator==(const ListHistory&) const = default;
};

// After the answer, the connection gets a line for each event.
struct Watch {
  static constexpr std::string_view kName = "watch";
  bool operator==(const Watch&) const = default;
};

// Is answered when all that is due has gone.
struct Sweep {
  static constexpr std::string_view kName = "sweep";
  bool hurry = false;  // Tensors do not get their two seconds.
  bool operator==(const Sweep&) const = default;
};

// Removes the object now if it is due.
struct Settle {
  static constexpr std::string_view kName = "settle";
  ObjectName object;
  bool or_attach = false;  // The sender will use the object if it stays.
  bool or_take = false;    // It becomes the sender's, if it is waiting for the next create.
  bool operator==(const Settle&) const = default;
};

// Removes that very object, if it has no live owner and nobody uses it.
struct Clean {
  static constexpr std::string_view kName = "clean";
  ObjectName object;
  Identity identity;
  bool spares_kept = false;  // It is root who asks, and not the object's user.
  // It is here if `shmwarden node` is asking.
  struct Maker {
    int32_t pid = 0;
    std::string command;
    Placement placement;
    bool operator==(const Maker&) const = default;
  };
  std::optional<Maker> for_node;
  bool operator==(const Clean&) const = default;
};

// Ends the workers of an orphaned job.
struct Reap {
  static constexpr std::string_view kName = "reap";
  JobId job = 0;
  bool operator==(const Reap&) const = default;
};

struct Stop {
  static constexpr std::string_view kName = "stop";
  bool if_idle = false;  // Only if there is nothing to watch.
  bool operator==(const Stop&) const = default;
};

}  // namespace op

using Query =
    std::variant<op::Hello, op::GetStatus, op::ListResources, op::ListJobs, op::ListHistory,
                 op::Watch, op::Sweep, op::Settle, op::Clean, op::Reap, op::Stop>;

}  // namespace shmwarden
