// The socket's lines, both ways. protocol.schema.json describes the same thing for other languages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "common/base/result.h"
#include "schema/changes.h"
#include "schema/json_writer.h"
#include "schema/queries.h"

namespace shmwarden {

inline constexpr int kProtocolVersion = 1;
inline constexpr std::string_view kVersion = SHMWARDEN_VERSION;

using RequestBody = std::variant<Query, Change, op::Transfer>;

struct Request {
  RequestBody body;
  int32_t for_pid = 0;  // The process that a Change speaks for, if it is not the sender.
  std::string id;       // As JSON. Empty if no answer is wanted.

  bool operator==(const Request&) const = default;
};

// The names of all ops, as an array.
void WriteCapabilities(JsonWriter& json);

// One line, with its newline.
std::string EncodeRequest(const Request& request);
// On failure `request.id` still says whom to answer: "null" if the line could not be read at all.
Status DecodeRequest(std::string_view line, Request& request);

// Starts {"id":ID,"ok":true; the caller adds fields and calls EndReply.
JsonWriter BeginReply(std::string& out, std::string_view id);
void EndReply(std::string& out);
std::string EncodeFailure(std::string_view id, const Error& error);

// What every client needs of a reply. views.h reads the rest.
struct Reply {
  std::string line;
  std::string version;        // Hello.
  bool out_of_reach = false;  // Hello: the tracker cannot see the files that the client sees.
  bool gone = false;          // Settle, clean: the name is free. Stop: it is stopping.
  bool taken = false;         // Settle: the object is now the sender's.
  bool no_statx = false;      // Hello: the tracker's sandbox refuses this call.
  bool no_handles = false;    // Hello: the same for name_to_handle_at.
};
// A refusal comes back as its error.
Result<Reply> DecodeReply(std::string line);

// Compares "MAJOR.MINOR.PATCH".
bool IsOlderVersion(std::string_view version, std::string_view than);

}  // namespace shmwarden
