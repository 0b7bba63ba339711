#include <fmt/format.h>
#include <cstdio>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

std::string LineFor(const EventView& event) {
  std::string word = Printable(event.event);
  word.resize(11, ' ');
  std::string line = fmt::format("{}  {}  {}", LocalTime(event.time),
                                 Coloured(word, event.cause ? Colour::kYellow : Colour::kPlain),
                                 Describe(event.kind, event.name));
  if (event.cause) line += fmt::format("  {}  {}", HumanBytes(event.bytes), NameOf(*event.cause));
  if (event.process.pid != 0)
    line += "  " + DescribeProcess(event.process.pid, event.process.command);
  return line;
}

// Returns when the tracker has gone.
Status Follow(Remote& remote, bool as_json) {
  SHMWARDEN_TRY(remote.Ask({op::Watch{}}));
  while (ferror(stdout) == 0) {
    const Result<std::string> line = remote.channel().ReadLine(kNever);
    if (!line.ok()) return {};
    const std::optional<EventView> event = ReadEvent(*line);
    if (!event) return DecodeReply(*line).status();
    Print((as_json ? *line : LineFor(*event)) + '\n');
    (void)fflush(stdout);
  }
  return Error{SystemCode(EIO), "cannot write the output"};
}

bool WasStopped() {
  const Result<OwnedDir> scope = StatePlace::OfThisProcess().OpenScope();
  return scope.ok() && scope->Has(state_file::kCleanExit);
}

Result<int> Watch(const Arguments& arguments) {
  do {
    Result<Remote> remote = Remote::Open(Remote::kAlways);
    SHMWARDEN_TRY(remote);
    SHMWARDEN_TRY(Follow(*remote, arguments.Has("--json")));
  } while (!WasStopped());
  Complain("the tracker has been stopped");
  return kSuccess;
}

}  // namespace

Command WatchCommand() {
  return {"watch",
          "Print events as they happen",
          "A removal shows at once; a program's own calls can take up to a second to show.",
          {{"--json", "", "Print one JSON object a line"}},
          Watch};
}

}  // namespace shmwarden
