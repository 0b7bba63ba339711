#include "tracker/node/node_client.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "common/base/text.h"
#include "common/sys/process.h"
#include "common/sys/unix_socket.h"
#include "tracker/node/directory.h"

namespace shmwarden {
namespace {

constexpr Duration kPatienceWithNode = 3s;

std::optional<std::string> ReadToEnd(const Fd& socket) {
  const SteadyTime deadline = SteadyNow() + kPatienceWithNode;
  std::string text;
  std::array<char, 65536> chunk;
  for (pollfd wanted{socket.get(), POLLIN, 0}; SteadyNow() < deadline;) {
    poll(&wanted, 1, MillisecondsUntil(deadline));
    const ssize_t got = read(socket.get(), chunk.data(), chunk.size());
    if (got == 0) return text;
    if (got < 0 && errno != EAGAIN && errno != EINTR) break;
    if (got > 0) text.append(chunk.data(), static_cast<size_t>(got));
  }
  return std::nullopt;
}

}  // namespace

Result<NodeAnswer> AskNode(const NodeQuestion& question) {
  const std::optional<std::string> directory = FindNodeDirectory();
  const Fd socket = directory ? ConnectToPath(Concat(*directory, '/', node_file::kSocket)) : Fd();
  if (!directory || (!socket && errno != EAGAIN) || (socket && PeerOf(socket).uid != 0))
    return Error{kNotFound, "no node runs"};
  const bool has_asked = socket && SendWith(socket, ToLine(question), -1) > 0;
  const std::optional<std::string> text = has_asked ? ReadToEnd(socket) : std::nullopt;
  if (!text || text->empty()) return Error{kTimedOut, "`shmwarden node` does not answer"};
  const std::vector<std::string_view> lines = Split(*text, '\n');
  NodeAnswer answer{ReadNodeStatus(lines[0])};
  answer.shares_our_pids = answer.status.pid_namespace == NamespaceId("pid");
  answer.is_whole = text->ends_with("\n\n");
  // The last one is empty, or was cut short.
  for (size_t index = 1; index + 1 < lines.size() && !lines[index].empty(); ++index)
    answer.makers.push_back(ReadMakerView(lines[index]));
  return answer;
}

}  // namespace shmwarden
