#include "common/sys/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/text.h"

namespace shmwarden {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Fd MakeSocket(std::string path, Attach attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Fd directory;
  if (path.size() >= sizeof address.sun_path) {
    directory = Open(ParentOf(path), O_PATH | O_DIRECTORY);
    if (!directory) return {};
    path = Concat(ProcPath(directory.get()), '/', LeafOf(path));
  }
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return fd;
}

}  // namespace

Fd ConnectTo(const std::string& path) { return MakeSocket(path, connect); }

Result<Fd> ListenAt(const std::string& path) {
  const std::string what = "cannot listen at " + Quoted(path);
  unlink(path.c_str());
  Fd fd = MakeSocket(path, bind);
  // Each message then says which process wrote it.
  const int on = 1;
  if (fd) setsockopt(fd.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  if (!fd || listen(fd.get(), SOMAXCONN) != 0) return SystemError(what);
  return fd;
}

}  // namespace shmwarden
