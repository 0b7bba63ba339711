// The socket's lines, both ways. protocol.schema.json describes the same thing for other languages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "schema/json_writer.h"
#include "schema/message.h"

namespace shmwarden {

inline constexpr int kProtocolVersion = 1;
inline constexpr std::string_view kVersion = SHMWARDEN_VERSION;

struct Request {
  std::string id;  // As JSON. Empty if no answer is wanted.
  Message message;
  int32_t pid = 0;       // Register: the owner, if not the sender. Transfer: the new owner.
  uint64_t after = 0;    // Pages: the `next` of the page before.
  uint64_t limit = 0;    // Pages: at most so many rows.
  SystemTime since;      // History.
  bool if_idle = false;  // Stop: only if there is nothing to watch.

  bool operator==(const Request&) const = default;
};

std::string_view NameOf(Op op);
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
  std::string version;  // Hello.
  bool gone = false;    // Settle, clean: the name is free. Stop: it is stopping.
};
// A refusal comes back as its error.
Result<Reply> DecodeReply(std::string line);

// Compares "MAJOR.MINOR.PATCH".
bool IsOlderVersion(std::string_view version, std::string_view than);

}  // namespace shmwarden
