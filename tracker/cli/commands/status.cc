#include <fmt/format.h>
#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"
#include "tracker/node/node_client.h"

namespace shmwarden {
namespace {

Result<int> ShowStatus(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRecover);
  SHMWARDEN_TRY(remote);
  const Result<StatusView> status = remote->GetStatus();
  SHMWARDEN_TRY(status);
  const Result<NodeAnswer> node = AskNode({});
  std::string text;
  if (arguments.Has("--json")) {
    JsonWriter json(text);
    WriteFields(json.Open('{'), *status);
    node.ok() ? WriteFields(json.Key("node").Open('{'), node->status).Close('}')
              : json.Null("node");
    Print(text + "}\n");
    return kSuccess;
  }
  text = "tracker    not running; the next program that needs one starts it\n";
  if (status->running) {
    text = fmt::format(
        "tracker    running as process {} for {}, version {}\n"
        "watching   {} of {} in {}\n"
        "reclaimed  {} ({}) since it started\n",
        status->pid, HumanDuration(SystemNow() - status->started), Printable(status->version),
        Counted(status->resources, "resource"), Counted(status->processes, "process"),
        Counted(status->jobs, "job"), Counted(status->reclaimed, "object"),
        HumanBytes(status->reclaimed_bytes));
  }
  if (node.Is(ETIMEDOUT)) text += "node       does not answer\n";
  if (node.ok()) {
    text += fmt::format("node       running as process {}; it records makers{}\n", node->status.pid,
                        node->status.reclaims ? ", and reclaims" : "");
  }
  Print(fmt::format("{}socket     {}\ndatabase   {}\nlog        {}\n", text,
                    Printable(status->socket), Printable(status->database),
                    Printable(status->log)));
  for (const std::string& warning : status->warnings) {
    Print(Coloured("warning    " + Printable(warning), Colour::kYellow) + '\n');
  }
  return kSuccess;
}

}  // namespace

Command StatusCommand() {
  return {"status",
          "Show whether a tracker runs, and where its files are",
          "It starts none, unless a killed one has left work to finish.",
          {JsonOption()},
          ShowStatus};
}

}  // namespace shmwarden
