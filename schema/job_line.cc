#include "schema/job_line.h"

#include "common/kinds/object_name.h"
#include "schema/json_reader.h"

namespace shmwarden {
namespace {

constexpr size_t kLongestLine = 8192;

std::optional<Message> Translate(std::string_view command, std::string_view name,
                                 std::string_view type) {
  Message message;
  if (command == "REGISTER") message.op = Op::kRegister;
  if (command == "UNREGISTER") message.op = Op::kUnregister;
  if (command == "MAYBE_UNLINK") message.op = Op::kCountDown;
  if (type == "shared_memory") message.kind = Kind::kShm;
  if (type == "semaphore" || type == "semlock") message.kind = Kind::kSem;
  if (type == "file") message.kind = Kind::kFile;
  if (type == "folder") message.kind = Kind::kDir;
  if (type == "file" || type == "folder" || type == "semlock") message.flags = kCounted;

  Result<std::string> normal = NormalizeName(message.kind, name);
  if (!IsChange(message.op) || !normal.ok()) return std::nullopt;
  message.name = std::move(*normal);
  return message;
}

}  // namespace

std::optional<Message> DecodeJobLine(std::string_view line) {
  if (line.size() > kLongestLine) return std::nullopt;
  if (line.starts_with('{')) {
    const Json json = ParseJson(line);
    JsonReader fields(json);
    return Translate(fields.Text("cmd"), fields.Parsed("base64_name", DecodeBase64, "base64"),
                     fields.Text("rtype"));
  }
  const size_t first = line.find(':');
  const size_t last = line.rfind(':');
  if (first == last) return std::nullopt;
  return Translate(line.substr(0, first), line.substr(first + 1, last - first - 1),
                   line.substr(last + 1));
}

}  // namespace shmwarden
