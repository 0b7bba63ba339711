#include "schema/job_line.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "schema/json_reader.h"

namespace shmwarden {
namespace {

struct ResourceType {
  std::string_view word;
  Kind kind;
  bool counted;
};

constexpr auto kResourceTypes = std::to_array<ResourceType>({
    {"shared_memory", Kind::kShm, false},
    {"semaphore", Kind::kSem, false},
    {"semlock", Kind::kSem, true},
    {"file", Kind::kFile, true},
    {"folder", Kind::kDir, true},
    // These are our own, and only for an unregister.
    {"sysv-shm", Kind::kSysvShm, false},
    {"sysv-sem", Kind::kSysvSem, false},
    {"mq", Kind::kMq, false},
    {"sysv-msg", Kind::kSysvMsg, false},
});

std::string EndOfLine(const std::optional<Inode>& told) {
  return Concat(told ? Concat(R"(","told":")", told->first, ':', told->second) : "", "\"}");
}

std::optional<WorkerChange> Translate(std::string_view command, std::string_view name,
                                      std::string_view word, const Identity& identity = {}) {
  const auto* type = std::ranges::find(kResourceTypes, word, &ResourceType::word);
  if (type == kResourceTypes.end()) return std::nullopt;
  Result<std::string> normal = NormalizeName(type->kind, name);
  if (!normal.ok()) return std::nullopt;
  const ObjectName object{type->kind, std::move(*normal)};
  if (command == "UNREGISTER") return op::Unregister{object, identity};
  if (!HasPath(object.kind)) return std::nullopt;
  if (command == "REGISTER")
    return op::Register{.object = object, .terms = {.counted = type->counted}};
  if (command == "MAYBE_UNLINK") return op::CountDown{object};
  return std::nullopt;
}

}  // namespace

std::optional<WorkerChange> DecodeJobLine(std::string_view line) {
  if (line.size() > kLongestJobLine) return std::nullopt;
  if (line.starts_with('{')) {
    const ParsedJson json(line);
    JsonReader fields(json);
    return Translate(fields.Text("cmd"), fields.Parsed("base64_name", DecodeBase64, "base64"),
                     fields.Text("rtype"),
                     ParseIdentity(fields.Text("identity")).value_or(Identity()));
  }
  const size_t first = line.find(':');
  const size_t last = line.rfind(':');
  if (first == std::string_view::npos) return std::nullopt;
  // billiard's tracker knows one type, and so names none.
  if (first == last) return Translate(line.substr(0, first), line.substr(first + 1), "semaphore");
  return Translate(line.substr(0, first), line.substr(first + 1, last - first - 1),
                   line.substr(last + 1));
}

std::string EncodeJobLine(const op::Unregister& unregister, const std::optional<Inode>& told) {
  const auto* type = std::ranges::find(kResourceTypes, unregister.object.kind, &ResourceType::kind);
  SHMWARDEN_CHECK(type != kResourceTypes.end());
  // Only this form can carry every name.
  return Concat(R"({"cmd":"UNREGISTER","rtype":")", type->word, R"(","base64_name":")",
                EncodeBase64(unregister.object.name), R"(","identity":")",
                ToText(unregister.identity), EndOfLine(told), '\n');
}

bool WasToldTo(std::string_view line, const Inode& job_file) {
  return line.ends_with(EndOfLine(job_file));
}

}  // namespace shmwarden
