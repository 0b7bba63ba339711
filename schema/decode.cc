#include <algorithm>

#include "common/kinds/object_name.h"
#include "schema/bounds.h"
#include "schema/codec.h"
#include "schema/json_reader.h"
#include "schema/vocabulary.h"

namespace shmwarden {
namespace {

bool NestsTooDeeply(std::string_view line) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      if (++depth > limits::kNesting) return true;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
  }
  return false;
}

Result<OpSpec> ReadOp(JsonReader& fields) {
  const std::string name = fields.Text("op");
  SHMWARDEN_TRY(fields.status());
  if (fields.Find("op") == nullptr) return Error{kBadRequest, "the request has no \"op\""};
  const auto* found = std::ranges::find(kOps, name, &OpSpec::name);
  if (found != kOps.end()) return *found;
  return Error{kUnknownOp, Concat("unknown op ", Quoted(name), "; \"hello\" lists the ops")};
}

void ReadFields(JsonReader& fields, Request& request) {
  Message& message = request.message;
  message.kind = fields.Word("kind", ParseKind);
  message.role = fields.Word("role", ParseRole);
  message.lifetime = fields.Word("lifetime", ParseLifetime);
  message.name = fields.Name();
  message.identity = fields.Parsed("identity", ParseIdentity, "an identity as \"list\" gives it");
  message.note = Prefix(fields.Text(NoteKey(message.op)),
                        message.op == Op::kJoin ? limits::kCommandBytes : limits::kOriginBytes);
  for (const FlagSpec& spec : kFlags) {
    if (fields.Boolean(spec.name)) message.flags |= spec.flag;
  }
  message.not_before = SystemTime(Duration(fields.Count<int64_t>("not_before_ns")));
  message.job = fields.Parsed("job", ParseJobId, "a job as \"jobs\" gives it");
  message.image = fields.HexNumber("image");
  message.run = fields.HexNumber("run");
  request.pid = fields.Count<int32_t>("pid");
  request.after = static_cast<uint64_t>(fields.Count<int64_t>("after"));
  request.limit = fields.Count<uint64_t>("limit");
  request.since = fields.Time("since");
  request.if_idle = fields.Boolean("if_idle");
}

Status CheckFields(const OpSpec& spec, const JsonReader& fields, Request& request) {
  Message& message = request.message;
  const auto needs = [&](std::string_view key) {
    return Error{kBadRequest, Concat('"', spec.name, "\" needs \"", key, '"')};
  };
  const bool has_name = fields.Find("name") != nullptr || fields.Find("name_base64") != nullptr;
  if (spec.op == Op::kTransfer && request.pid == 0) return needs("pid");
  if (spec.op == Op::kReap && message.job == 0) return needs("job");
  if (message.kind == Kind::kNone)
    return spec.needs_resource || has_name ? needs("kind") : Status();
  if (!has_name) return spec.needs_resource || IsChange(spec.op) ? needs("name") : Status();
  Result<std::string> name = NormalizeName(message.kind, message.name);
  SHMWARDEN_TRY(name);
  message.name = std::move(*name);
  return {};
}

}  // namespace

Status DecodeRequest(std::string_view line, Request& request) {
  request = Request{.id = "null"};
  if (NestsTooDeeply(line)) {
    return Error{kLimit, Concat("the line nests deeper than ", limits::kNesting, " levels")};
  }
  const Json json = ParseJson(line);
  // The parser takes a NUL byte for the end of the line.
  if (json.is_discarded() || line.find('\0') != std::string_view::npos) {
    return Error{kBadJson, Concat("the line is not JSON: ", Quoted(line))};
  }
  if (!json.is_object()) return Error{kBadRequest, "a request is a JSON object, on one line"};

  JsonReader fields(json);
  const Json* id = fields.Find("id");
  if (id != nullptr && !id->is_number() && !id->is_string()) {
    return Error{kBadRequest, "\"id\" must be a number or a string"};
  }
  request.id = id != nullptr ? id->dump() : "";
  const Result<OpSpec> spec = ReadOp(fields);
  SHMWARDEN_TRY(spec);
  request.message.op = spec->op;
  ReadFields(fields, request);
  SHMWARDEN_TRY(fields.status());
  return CheckFields(*spec, fields, request);
}

Result<Reply> DecodeReply(std::string line) {
  // A page is long, and its reader parses it anyway.
  if (line.size() > limits::kLineBytes) return Reply{.line = std::move(line)};
  const Json json = ParseJson(line);
  JsonReader fields(json);
  if (fields.Find("ok") == nullptr) {
    return Error{kUnavailable, Concat("the tracker's answer cannot be read: ", Quoted(line))};
  }
  if (!fields.Boolean("ok")) {
    JsonReader error = fields.Object("error");
    return Error{CodeNamed(error.Text("code")), error.Text("message")};
  }
  return Reply{std::move(line), fields.Text("version"), fields.Boolean("gone")};
}

}  // namespace shmwarden
