#include "tracker/daemon/log_file.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>

#include "common/base/log.h"
#include "common/sys/state_dir.h"

namespace shmwarden {
namespace {

constexpr off_t kLogFileBytes = off_t{128} << 10;

// spdlog's own rotating sink renames and removes by path, which may lead anywhere by then.
class RotatingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit RotatingSink(const OwnedDir& scope) : scope_(scope) { OpenFile(); }

 private:
  void OpenFile() {
    file_ = scope_.OpenFile(state_file::kLog, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK);
  }

  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    if (lseek(file_.get(), 0, SEEK_END) + static_cast<off_t>(line.size()) > kLogFileBytes) {
      scope_.Rename(state_file::kLog, state_file::kOlderLog);
      OpenFile();
    }
    (void)!write(file_.get(), line.data(), line.size());
  }
  void flush_() override {}

  const OwnedDir& scope_;
  Fd file_;
};

spdlog::logger& Logger() {
  static spdlog::logger logger("shmwarden");
  return logger;
}

void WriteLine(LogLevel level, std::string_view line) {
  Logger().log(level == LogLevel::kInfo ? spdlog::level::info : spdlog::level::warn, line);
}

}  // namespace

void OpenLog(const OwnedDir& scope, bool echo) {
  spdlog::logger& logger = Logger();
  logger.sinks() = {std::make_shared<RotatingSink>(scope)};
  if (echo) logger.sinks().push_back(std::make_shared<spdlog::sinks::stderr_sink_st>());
  logger.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ [%P] %l: %v", spdlog::pattern_time_type::utc);
  logger.set_error_handler([](const std::string&) {});
  SetLogSink(WriteLine);
}

void CloseLog() { Logger().sinks().clear(); }

}  // namespace shmwarden
