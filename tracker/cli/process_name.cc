#include "tracker/cli/process_name.h"

#include <sys/prctl.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "common/sys/fd.h"
#include "common/sys/process_list.h"

namespace shmwarden {

void TakeName(std::string_view name, WithArguments arguments) {
  std::string wanted(name);
  prctl(PR_SET_NAME, wanted.c_str());
  char* const start = program_invocation_name;
  const std::string first(start);
  std::string line = ReadFile("/proc/self/cmdline", kLongestProcFile).value_or("");
  // Under an emulator, or the loader run by hand, that file shows other memory than ours.
  if (line.c_str() != first || line.empty()) line = first + '\0';
  if (arguments == WithArguments::kYes) wanted += line.substr(first.size());
  wanted.resize(line.size() - 1);
  memcpy(start, wanted.c_str(), line.size());
}

}  // namespace shmwarden
