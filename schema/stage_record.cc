#include "schema/stage_record.h"

#include "schema/keyed_lines.h"

namespace shmwarden {
namespace {

constexpr std::string_view kStageFormat = "shmwarden-stage 1\n";

}  // namespace

std::string ToText(const StageRecord& record) {
  return Concat(kStageFormat, "copy ", ToText(record.copy), "\nfingerprint ",
                Hex(record.fingerprint), "\nsource ", Printable(record.source), "\nhost ",
                Printable(record.host), "\nboot ", Printable(record.boot), '\n');
}

std::optional<StageRecord> ParseStageRecord(std::string_view text) {
  if (!text.starts_with(kStageFormat) || !text.ends_with('\n')) return std::nullopt;
  const auto copy = ParseIdentity(ValueOfKey(text, "copy"));
  const auto fingerprint = ParseNumber<uint64_t>(ValueOfKey(text, "fingerprint"), 16);
  if (!copy || !copy->known() || !fingerprint) return std::nullopt;
  return StageRecord{*copy, *fingerprint, ValueOfKey(text, "source"), ValueOfKey(text, "host"),
                     ValueOfKey(text, "boot")};
}

}  // namespace shmwarden
