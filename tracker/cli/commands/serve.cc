#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/settings.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/values.h"
#include "tracker/daemon/supervisor.h"

namespace shmwarden {
namespace {

Result<int> Serve(const Arguments& arguments) {
  const bool detached = arguments.Has("--detached");
  const std::string scope = arguments.Get("--detached");
  if (detached && !scope.starts_with('/'))
    return Error{kBadRequest,
                 "--detached is for the client library; run `shmwarden serve` without it"};
  ServeOptions options{detached ? StatePlace::OfScope(TidyPath(scope))
                                : StatePlace::OfThisProcess()};
  const std::string idle =
      arguments.Get("--idle", settings::kIdle.IsSet() ? settings::kIdle.Get() : "60");
  if (idle != "never") {
    const Result<Duration> duration = ParseDuration(idle, "SHMWARDEN_IDLE or --idle");
    SHMWARDEN_TRY(duration);
    options.idle = *duration;
  }
  options.detached = detached;
  if (detached) {
    // A descriptor inherited from the client could hold its pipes, or its job, open for ever.
    CloseAllButStandardStreams();
    options.report_fd = dup(STDERR_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
  }
  return Supervise(options);
}

}  // namespace

Command ServeCommand() {
  return {"serve",
          "Run the tracker in the foreground",
          "Programs start one by themselves, so this is for service managers. It exits at once if "
          "one runs already. After SIGTERM it stays until the owners in its cgroup have gone.",
          {{"--idle", "DURATION", "Exit after so long with nothing to watch (60s), or never"},
           {"--detached", "SCOPE", "How a client starts it", Option::kOptional, {}, true}},
          Serve};
}

}  // namespace shmwarden
