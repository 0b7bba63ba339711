#include <algorithm>
#include <array>

#include "schema/bounds.h"
#include "schema/codec.h"
#include "schema/json_reader.h"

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

// The fields of one request. As in JsonReader, the first fault is kept and reading goes on.
class RequestFields : public JsonReader {
 public:
  RequestFields(const Json& request, std::string_view op) : JsonReader(request), op_(op) {}

  void Need(bool is_there, std::string_view key) {
    if (!is_there) Fail({kBadRequest, Concat('"', op_, "\" needs \"", key, '"')});
  }

  bool HasName() const { return Find("name") != nullptr || Find("name_base64") != nullptr; }
  bool NamesAnObject() const { return Find("kind") != nullptr || HasName(); }

  ObjectName ReadObject() {
    ObjectName object{Word("kind", ParseKind), Name()};
    Need(Find("kind") != nullptr, "kind");
    Need(HasName(), "name");
    if (!status().ok()) return object;
    Result<std::string> name = NormalizeName(object.kind, object.name);
    if (name.ok()) return {object.kind, std::move(*name)};
    Fail(name.error());
    return object;
  }

  Identity ReadIdentity() {
    return Parsed("identity", ParseIdentity, "an identity as \"list\" gives it");
  }
  JobId ReadJob(const char* key = "job") {
    return Parsed(key, ParseJobId, "a job as \"jobs\" gives it");
  }
  Lifetime ReadLifetime() { return Word("lifetime", ParseLifetime); }
  std::string ReadOrigin() { return std::string(Prefix(Text("origin"), limits::kOriginBytes)); }
  SystemTime ReadNotBefore() { return SystemTime(Duration(Count<int64_t>("not_before_ns"))); }

  Terms ReadTerms() {
    return {ReadLifetime(), Boolean("follows_fork"), Boolean("ends_at_exec"), Boolean("counted"),
            Boolean("seen")};
  }

  Filter ReadFilter() {
    ObjectName object = HasName() ? ReadObject() : ObjectName{Word("kind", ParseKind)};
    return {object.kind, std::move(object.name), ReadJob(), HexNumber("run")};
  }

  Paging ReadPaging() {
    return {static_cast<uint64_t>(Count<int64_t>("after")), Count<uint64_t>("limit")};
  }

 private:
  std::string_view op_;
};

template <typename Op>
RequestBody ReadBare(RequestFields& /*fields*/) {
  return Op{};
}

template <typename Op>
RequestBody ReadNamed(RequestFields& fields) {
  return Op{fields.ReadObject()};
}

RequestBody ReadJoin(RequestFields& fields) {
  return op::Join{.command = std::string(Prefix(fields.Text("command"), limits::kCommandBytes)),
                  .job = fields.ReadJob(),
                  .image = fields.HexNumber("image"),
                  .run = fields.HexNumber("run"),
                  .whole_tree = fields.Boolean("whole_tree"),
                  .kill_orphans = fields.Boolean("kill_orphans"),
                  .placement = fields.ReadPlacement()};
}

RequestBody ReadIntend(RequestFields& fields) {
  if (!fields.NamesAnObject()) return op::CancelIntent{};
  return op::Intend{fields.ReadObject(), fields.ReadIdentity(), fields.ReadTerms(),
                    fields.ReadNotBefore(), fields.ReadOrigin()};
}

RequestBody ReadRegister(RequestFields& fields) {
  const Role role = fields.Word("role", ParseRole);
  Terms terms = fields.ReadTerms();
  if (role == Role::kRuled) {
    terms.ruling = {fields.Word("fate", ParseFate), fields.Boolean("tensor"),
                    fields.Boolean("listed"), fields.Boolean("excused"), fields.Boolean("saved")};
    fields.Need(static_cast<bool>(terms.ruling), "fate");
  }
  if (role == Role::kAttacher) {
    return op::Attach{fields.ReadObject(), fields.ReadIdentity(), fields.ReadOrigin()};
  }
  return op::Register{.object = fields.ReadObject(),
                      .identity = fields.ReadIdentity(),
                      .terms = terms,
                      .made = fields.Boolean("made"),
                      .or_attach = fields.Boolean("or_attach"),
                      .expected = fields.Boolean("expected"),
                      .not_before = fields.ReadNotBefore(),
                      .origin = fields.ReadOrigin(),
                      .run = terms.ruling ? fields.ReadJob() : 0};
}

RequestBody ReadAdopt(RequestFields& fields) {
  return op::Adopt{fields.ReadObject(), fields.ReadIdentity(), fields.ReadTerms(),
                   fields.ReadOrigin()};
}

RequestBody ReadUnregister(RequestFields& fields) {
  if (fields.Boolean("hold_only")) return op::Detach{fields.ReadObject(), fields.ReadIdentity()};
  return op::Unregister{fields.ReadObject(), fields.ReadIdentity(), fields.ReadJob("reclaim_with")};
}

RequestBody ReadShare(RequestFields& fields) {
  if (!fields.NamesAnObject())
    return op::ShareAll{fields.Boolean("leaving"), fields.Boolean("succeeded")};
  return op::Share{fields.ReadObject()};
}

RequestBody ReadTransfer(RequestFields& fields) {
  const auto to = fields.Count<int32_t>("pid");
  fields.Need(to != 0, "pid");
  return op::Transfer{fields.ReadObject(), fields.ReadIdentity(), fields.ReadLifetime(), to};
}

RequestBody ReadListResources(RequestFields& fields) {
  return op::ListResources{fields.ReadFilter(), fields.ReadPaging(), fields.Boolean("brief")};
}

RequestBody ReadListJobs(RequestFields& fields) { return op::ListJobs{fields.ReadPaging()}; }

RequestBody ReadListHistory(RequestFields& fields) {
  return op::ListHistory{fields.ReadFilter(), fields.ReadPaging(), fields.Time("since")};
}

RequestBody ReadClean(RequestFields& fields) {
  op::Clean clean{fields.ReadObject(), fields.ReadIdentity(), fields.Boolean("spares_kept")};
  fields.Need(clean.identity.known(), "identity");
  if (fields.Boolean("for_node")) {
    clean.for_node = {fields.Count<int32_t>("maker_pid"),
                      std::string(Prefix(fields.Text("command"), limits::kCommandBytes)),
                      fields.ReadPlacement()};
  }
  return clean;
}

RequestBody ReadReap(RequestFields& fields) {
  const op::Reap reap{fields.ReadJob()};
  fields.Need(reap.job != 0, "job");
  return reap;
}

RequestBody ReadSettle(RequestFields& fields) {
  return op::Settle{fields.ReadObject(), fields.Boolean("or_attach"), fields.Boolean("or_take")};
}

RequestBody ReadSweep(RequestFields& fields) { return op::Sweep{fields.Boolean("hurry")}; }
RequestBody ReadStop(RequestFields& fields) { return op::Stop{fields.Boolean("if_idle")}; }

struct OpReader {
  std::string_view name;
  RequestBody (*read)(RequestFields&);
};

constexpr auto kOpReaders = std::to_array<OpReader>({
    {op::Hello::kName, ReadBare<op::Hello>},
    {op::Register::kName, ReadRegister},
    {op::Unregister::kName, ReadUnregister},
    {op::Adopt::kName, ReadAdopt},
    {op::Transfer::kName, ReadTransfer},
    {op::GetStatus::kName, ReadBare<op::GetStatus>},
    {op::ListResources::kName, ReadListResources},
    {op::ListJobs::kName, ReadListJobs},
    {op::ListHistory::kName, ReadListHistory},
    {op::Watch::kName, ReadBare<op::Watch>},
    {op::Sweep::kName, ReadSweep},
    {op::Settle::kName, ReadSettle},
    {op::Clean::kName, ReadClean},
    {op::Reap::kName, ReadReap},
    {op::Stop::kName, ReadStop},
    {op::Join::kName, ReadJoin},
    {op::Intend::kName, ReadIntend},
    {op::Forget::kName, ReadNamed<op::Forget>},
    {op::Share::kName, ReadShare},
    {op::CountDown::kName, ReadNamed<op::CountDown>},
});

Result<OpReader> FindReader(JsonReader& fields) {
  const std::string name = fields.Text("op");
  SHMWARDEN_TRY(fields.status());
  if (fields.Find("op") == nullptr) return Error{kBadRequest, "the request has no \"op\""};
  const auto* found = std::ranges::find(kOpReaders, name, &OpReader::name);
  if (found != kOpReaders.end()) return *found;
  return Error{kUnknownOp, Concat("unknown op ", Quoted(name), "; \"hello\" lists the ops")};
}

}  // namespace

void WriteCapabilities(JsonWriter& json) {
  json.Open('[');
  for (const OpReader& reader : kOpReaders) json.Value(reader.name);
  json.Close(']');
}

Status DecodeRequest(std::string_view line, Request& request) {
  request = Request{.id = "null"};
  if (NestsTooDeeply(line)) {
    return Error{kLimit, Concat("the line nests deeper than ", limits::kNesting, " levels")};
  }
  const ParsedJson json(line);
  // The parser takes a NUL byte for the end of the line.
  if (json.is_discarded() || line.find('\0') != std::string_view::npos) {
    return Error{kBadJson, Concat("the line is not JSON: ", Quoted(line))};
  }
  if (!json.is_object()) return Error{kBadRequest, "a request is a JSON object, on one line"};

  JsonReader envelope(json);
  const Json* id = envelope.Find("id");
  if (id != nullptr && !id->is_number() && !id->is_string()) {
    return Error{kBadRequest, "\"id\" must be a number or a string"};
  }
  request.id = id != nullptr ? id->dump() : "";
  const Result<OpReader> reader = FindReader(envelope);
  SHMWARDEN_TRY(reader);
  RequestFields fields(json, reader->name);
  request.body = reader->read(fields);
  if (std::holds_alternative<Change>(request.body)) request.for_pid = fields.Count<int32_t>("pid");
  return fields.status();
}

Result<Reply> DecodeReply(std::string line) {
  // A page is long, and its reader parses it anyway.
  if (line.size() > limits::kLineBytes) return Reply{.line = std::move(line)};
  const ParsedJson json(line);
  JsonReader fields(json);
  if (fields.Find("ok") == nullptr) {
    return Error{kUnavailable, Concat("the tracker's answer cannot be read: ", Quoted(line))};
  }
  if (!fields.Boolean("ok")) {
    JsonReader error = fields.Object("error");
    return Error{CodeNamed(error.Text("code")), error.Text("message")};
  }
  return Reply{std::move(line),
               fields.Text("version"),
               fields.Boolean("out_of_reach"),
               fields.Boolean("gone"),
               fields.Boolean("taken"),
               fields.Boolean("no_statx"),
               fields.Boolean("no_handles")};
}

}  // namespace shmwarden
