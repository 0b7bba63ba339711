#include "libclient/link/notice.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_facts.h"
#include "libclient/link/session.h"

namespace shmwarden {
namespace {

// A write must not block the program or raise a signal in it. If it has closed its stderr, that
// number may be one of its files by now, and those are mostly close-on-exec.
bool CanWriteToStderr(size_t bytes) {
  pollfd state{STDERR_FILENO, POLLOUT, 0};
  if (fcntl(STDERR_FILENO, F_GETFD) != 0 || poll(&state, 1, 0) != 1 || state.revents != POLLOUT)
    return false;
  const auto facts = StatAt(STDERR_FILENO, "");
  return facts && (!S_ISREG(facts->stx_mode) || facts->stx_size + bytes <= FileSizeLimit());
}

}  // namespace

void TellUser(std::string_view text) {
  static std::atomic<uint64_t> last_said = 0;
  if (last_said.exchange(Hash(text)) == Hash(text)) return;
  const std::string line = Concat("shmwarden: warning: ", text, '\n');
  if (CanWriteToStderr(line.size())) (void)!write(STDERR_FILENO, line.data(), line.size());
}

bool TellIfUntracked() {
  static std::atomic<bool> has_told = false;
  const Status started = Session()->health();
  if (started.ok()) return false;
  if (!has_told.exchange(true))
    TellUser("what this program makes will not be removed if it dies: " + started.error().message);
  return true;
}

}  // namespace shmwarden
