#include "tracker/cli/command.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

Result<int> Stop(const Arguments& /*arguments*/) {
  Result<Channel> channel = ConnectWhenThereIsRoom(StatePlace::OfThisProcess());
  const Status stopped = channel.ok() ? StopTracker(*channel, false).status() : channel.status();
  if (!stopped.ok() && stopped.error().code != kUnavailable) return stopped.error();
  return kSuccess;
}

}  // namespace

Command StopCommand() {
  return {"stop",
          "End the tracker now",
          "Nothing is removed or forgotten: the next one takes up its records.",
          {},
          Stop};
}

}  // namespace shmwarden
