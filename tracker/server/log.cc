#include "tracker/server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr size_t kFileBytes = size_t{128} << 10;
constexpr size_t kOlderFiles = 1;

spdlog::logger& Logger() {
  static spdlog::logger logger("shmwarden");
  return logger;
}

}  // namespace

void OpenLog(const std::string& path, bool echo) {
  spdlog::logger& logger = Logger();
  logger.sinks().clear();
  if (echo) logger.sinks().push_back(std::make_shared<spdlog::sinks::stderr_sink_st>());
  try {
    logger.sinks().push_back(
        std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kFileBytes, kOlderFiles));
  } catch (const spdlog::spdlog_ex& failure) {
    LogWarning(failure.what());
  }
  logger.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ [%P] %l: %v", spdlog::pattern_time_type::utc);
  logger.set_error_handler([](const std::string&) {});
  logger.flush_on(spdlog::level::info);
}

void LogInfo(std::string_view line) { Logger().log(spdlog::level::info, Printable(line)); }
void LogWarning(std::string_view line) { Logger().log(spdlog::level::warn, Printable(line)); }

}  // namespace shmwarden
