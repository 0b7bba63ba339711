#include "tracker/node/messages.h"

#include <array>

#include "schema/json_reader.h"

namespace shmwarden {
namespace {

constexpr std::array<std::string_view, 4> kSubjects{"status", "name", "all", "keep"};
constexpr std::array<std::string_view, 4> kVerdicts{"later", "in-use", "never", "removed"};

template <typename Enum>
Enum ValueNamed(const auto& words, std::string_view word) {
  const auto found = std::ranges::find(words, word);
  return static_cast<Enum>(found != words.end() ? found - words.begin() : 0);
}

std::string LineOf(const auto& write_fields) {
  std::string line;
  JsonWriter json(line);
  write_fields(json.Open('{'));
  json.Close('}');
  return line + '\n';
}

}  // namespace

JsonWriter& WriteFields(JsonWriter& json, const MakerFacts& maker) {
  json.Field("pid", maker.key.pid).Field("start", maker.key.start).Field("uid", maker.uid);
  return json.Field("command", maker.command)
      .Fields(maker.placement)
      .TextOrNull("unit", maker.unit);
}

MakerFacts ReadMakerFacts(JsonReader& fields) {
  return {{fields.Count<int32_t>("pid"), fields.Count<uint64_t>("start")},
          fields.Count<uint32_t>("uid"),
          fields.Text("command"),
          fields.ReadPlacement(),
          fields.Text("unit")};
}

std::string ToLine(const NodeQuestion& question) {
  return LineOf([&](JsonWriter& json) {
    json.Field("about", kSubjects.at(question.about)).Name(question.name);
  });
}

NodeQuestion ReadNodeQuestion(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  return {ValueNamed<NodeQuestion::About>(kSubjects, fields.Text("about")), fields.Name()};
}

JsonWriter& WriteFields(JsonWriter& json, const NodeStatus& status) {
  json.Field("pid", status.pid).Field("pid_namespace", status.pid_namespace);
  json.Field("reclaims", status.reclaims).Field("objects", status.objects);
  json.Field("without_maker", status.without_maker).Field("rescans", status.rescans);
  return json.Field("reclaimed", status.reclaimed).Field("reclaimed_bytes", status.reclaimed_bytes);
}

std::string ToLine(const NodeStatus& status) {
  return LineOf([&](JsonWriter& json) { WriteFields(json, status); });
}

NodeStatus ReadNodeStatus(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  return {.pid = fields.Count<int32_t>("pid"),
          .pid_namespace = fields.Count<uint64_t>("pid_namespace"),
          .reclaims = fields.Boolean("reclaims"),
          .objects = fields.Count<uint64_t>("objects"),
          .without_maker = fields.Count<uint64_t>("without_maker"),
          .rescans = fields.Count<uint64_t>("rescans"),
          .reclaimed = fields.Count<uint64_t>("reclaimed"),
          .reclaimed_bytes = fields.Count<uint64_t>("reclaimed_bytes")};
}

// A name has no slash, so one in front can mark those that are in base64.
std::string ToLine(const MakerView& view) {
  return LineOf([&](JsonWriter& json) {
    WriteFields(json, view.maker).Key("names").Open('[');
    for (const std::string& name : view.names)
      json.Value(IsUtf8(name) ? name : "/" + EncodeBase64(name));
    json.Close(']')
        .Field("job_goes_on", view.job_goes_on)
        .TextOrNull("identity", ToText(view.identity));
    json.Field("will_go", view.will_go).TextOrNull("outlook", view.outlook);
  });
}

MakerView ReadMakerView(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  MakerView view{
      ReadMakerFacts(fields),        fields.Texts("names"),
      fields.Boolean("job_goes_on"), fields.Parsed("identity", ParseIdentity, "an identity"),
      fields.Boolean("will_go"),     fields.Text("outlook")};
  for (std::string& name : view.names) {
    if (name.starts_with('/')) name = DecodeBase64(name.substr(1)).value_or("");
  }
  return view;
}

std::string ToLine(const ReclaimOrder& order) {
  return LineOf([&](JsonWriter& json) {
    WriteFields(json, order.maker).Name(order.name).Field("identity", ToText(order.identity));
    json.Time("judged", order.judged);
  });
}

ReclaimOrder ReadReclaimOrder(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  return {fields.Name(), fields.Parsed("identity", ParseIdentity, "an identity"),
          ReadMakerFacts(fields), fields.Time("judged")};
}

std::string ToLine(const ReclaimOutcome& outcome) {
  return LineOf([&](JsonWriter& json) {
    json.Name(outcome.name).Field("verdict", kVerdicts.at(outcome.verdict));
    json.Field("bytes", outcome.bytes).TextOrNull("why", outcome.why);
  });
}

ReclaimOutcome ReadReclaimOutcome(std::string_view line) {
  const ParsedJson json(line);
  JsonReader fields(json);
  return {fields.Name(), ValueNamed<ReclaimOutcome::Verdict>(kVerdicts, fields.Text("verdict")),
          fields.Count<uint64_t>("bytes"), fields.Text("why")};
}

}  // namespace shmwarden
