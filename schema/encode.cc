#include <algorithm>

#include "common/base/text.h"
#include "schema/codec.h"
#include "schema/vocabulary.h"

namespace shmwarden {

std::string_view NameOf(Op op) {
  const auto* found = std::ranges::find(kOps, op, &OpSpec::op);
  return found == kOps.end() ? "unknown" : found->name;
}

void WriteCapabilities(JsonWriter& json) {
  json.Open('[');
  for (const OpSpec& spec : kOps) json.Value(spec.name);
  json.Close(']');
}

std::string EncodeRequest(const Request& request) {
  const Message& message = request.message;
  std::string line;
  JsonWriter json(line);
  json.Open('{');
  if (!request.id.empty()) json.Key("id").Raw(request.id);
  json.Field("op", NameOf(message.op));
  if (message.kind != Kind::kNone) json.Field("kind", NameOf(message.kind));
  if (!message.name.empty()) json.Name(message.name);
  if (message.op == Op::kRegister) json.Field("role", NameOf(message.role));
  if (message.lifetime != Lifetime::kDefault) json.Field("lifetime", NameOf(message.lifetime));
  if (message.identity.known()) json.Field("identity", ToText(message.identity));
  if (!message.note.empty()) json.Field(NoteKey(message.op), message.note);
  for (const FlagSpec& spec : kFlags) {
    if (message.Has(spec.flag)) json.Field(spec.name, true);
  }
  if (message.not_before != SystemTime())
    json.Field("not_before_ns", Nanoseconds(message.not_before));
  if (message.job != 0) json.Field("job", JobText(message.job));
  if (message.image != 0) json.Field("image", Hex(message.image));
  if (message.run != 0) json.Field("run", Hex(message.run));
  if (request.pid != 0) json.Field("pid", request.pid);
  if (request.after != 0) json.Field("after", request.after);
  if (request.limit != 0) json.Field("limit", request.limit);
  if (request.since != SystemTime()) json.Time("since", request.since);
  if (request.if_idle) json.Field("if_idle", true);
  json.Close('}');
  line += '\n';
  return line;
}

JsonWriter BeginReply(std::string& out, std::string_view id) {
  JsonWriter json(out);
  json.Open('{').Key("id").Raw(id).Field("ok", true);
  return json;
}

void EndReply(std::string& out) { out += "}\n"; }

std::string EncodeFailure(std::string_view id, const Error& error) {
  std::string line;
  JsonWriter json(line);
  json.Open('{').Key("id").Raw(id).Field("ok", false).Key("error").Open('{');
  json.Field("code", error.code.name).Field("message", error.message).Close('}');
  EndReply(line);
  return line;
}

bool IsOlderVersion(std::string_view version, std::string_view than) {
  const auto numbers = [](std::string_view text) {
    std::vector<int> parts;
    for (const auto part : Split(text, '.')) parts.push_back(ParseNumber<int>(part).value_or(0));
    return parts;
  };
  return numbers(version) < numbers(than);
}

}  // namespace shmwarden
