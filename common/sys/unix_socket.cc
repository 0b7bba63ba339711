#include "common/sys/unix_socket.h"

#include <poll.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "common/base/text.h"

namespace shmwarden {
namespace {

using BindOrConnect = int (*)(int, const sockaddr*, socklen_t);
constexpr size_t kLongestAddress = sizeof sockaddr_un::sun_path - 1;

Fd MakeSocket(const std::string& path, BindOrConnect attach) {
  if (path.size() > kLongestAddress) {
    errno = ENAMETOOLONG;
    return {};
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kLongestAddress);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return fd;
}

}  // namespace

Fd ConnectTo(const OwnedDir& directory, const std::string& leaf) {
  return MakeSocket(directory.PathThroughHandle(leaf), connect);
}

Fd ConnectToPath(const std::string& path) { return MakeSocket(path, connect); }

Result<Fd> ListenAt(const OwnedDir& directory, const std::string& leaf) {
  const std::string path = directory.PathOf(leaf);
  const std::string what = "cannot listen at " + Quoted(path);
  directory.RemoveFile(leaf);
  // By its plain path where it can, since that is what getpeername and `ss` then show. A bind
  // replaces nothing, and the look afterwards says whether it went to the right place.
  const bool plainly = path.size() <= kLongestAddress && directory.IsAtItsPath();
  Fd fd = MakeSocket(plainly ? path : directory.PathThroughHandle(leaf), bind);
  // Each message then says which process wrote it.
  const int on = 1;
  if (fd) setsockopt(fd.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  if (!fd || !directory.Has(leaf) || listen(fd.get(), SOMAXCONN) != 0) return SystemError(what);
  return fd;
}

Fd ConnectToAbstract(const std::string& name) { return MakeSocket('\0' + name, connect); }

Fd ListenAtAbstract(const std::string& name) {
  Fd fd = MakeSocket('\0' + name, bind);
  return fd && listen(fd.get(), SOMAXCONN) == 0 ? std::move(fd) : Fd();
}

Fd Accept(const Fd& listener) {
  return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

ucred PeerOf(const Fd& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t length = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length);
  return peer;
}

ssize_t SendWith(const Fd& socket, std::string_view bytes, int enclosed) {
  if (enclosed < 0) return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof enclosed)> control{};
  iovec text{const_cast<char*>(bytes.data()), bytes.size()};
  const msghdr message{.msg_iov = &text,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  const cmsghdr header{
      .cmsg_len = CMSG_LEN(sizeof enclosed), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(control.data() + CMSG_LEN(0), &enclosed, sizeof enclosed);
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL);
}

bool HasHungUp(const Fd& socket) {
  pollfd wanted{socket.get(), 0, 0};
  return poll(&wanted, 1, 0) == 1 && (wanted.revents & POLLHUP) != 0;
}

}  // namespace shmwarden
