// A cache whose values live in a System V arena, under its port as the key. Kill it with SIGKILL:
// the memory comes back, and the next server starts.
#include <unistd.h>

#include <iostream>
#include <map>
#include <shmwarden/arena.hpp>

#include "cache_socket.h"

namespace {

CacheReply Store(shmwarden::Arena& arena, CacheReply& entry, uint64_t client, uint64_t bytes) {
  try {
    const CacheReply fresh{arena.Allocate(client, bytes), bytes};
    if (entry.offset != 0) arena.Free(entry.offset);
    return entry = fresh;
  } catch (const std::system_error& failure) {
    std::cerr << failure.what() << '\n';
    return {};
  }
}

void Serve(const std::string& port) {
  auto arena = shmwarden::Arena::Create(shmwarden::Kind::kSysvShm, port, {64 << 20, 4, true});
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  const sockaddr_un address = CacheAddress(port);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen");
  }
  std::cout << "serving " << arena.name() << std::endl;

  std::map<decltype(CacheRequest::key), CacheReply> entries;
  for (uint64_t client = 0;; ++client) {
    const int connection = accept(listener, nullptr, nullptr);
    CacheRequest request{};
    if (recv(connection, &request, sizeof request, 0) == sizeof request) {
      CacheReply& entry = entries[request.key];
      const CacheReply reply =
          request.bytes == 0 ? entry : Store(arena, entry, client, request.bytes);
      send(connection, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    close(connection);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: cache_server PORT");
  Serve(argv[1]);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
