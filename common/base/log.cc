#include "common/base/log.h"

#include "common/base/text.h"

namespace shmwarden {
namespace {

LogSink log_sink = nullptr;

void Log(LogLevel level, std::string_view line) {
  if (log_sink != nullptr) log_sink(level, Printable(line));
}

}  // namespace

void SetLogSink(LogSink sink) { log_sink = sink; }
void LogInfo(std::string_view line) { Log(LogLevel::kInfo, line); }
void LogWarning(std::string_view line) { Log(LogLevel::kWarning, line); }

}  // namespace shmwarden
