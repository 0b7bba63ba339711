// Lines for the log. They are dropped until a sink is set, which only the tracker does.
#pragma once

#include <cstdint>
#include <string_view>

namespace shmwarden {

enum class LogLevel : uint8_t { kInfo, kWarning };
using LogSink = void (*)(LogLevel level, std::string_view line);
void SetLogSink(LogSink sink);

// Users' text can go in as it is: it is escaped here.
void LogInfo(std::string_view line);
void LogWarning(std::string_view line);

}  // namespace shmwarden
