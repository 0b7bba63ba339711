// Stores a value in cache_server, or prints one. It only attaches, so its exit removes nothing.
#include <iostream>
#include <shmwarden/arena.hpp>

#include "cache_socket.h"

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) throw std::invalid_argument("usage: cache_client PORT KEY [VALUE]");
  const auto arena = shmwarden::Arena::Attach(shmwarden::Kind::kSysvShm, argv[1]);
  const std::string value = argc == 4 ? argv[3] : "";
  CacheRequest request{{}, value.size()};
  std::string(argv[2]).copy(request.key.data(), request.key.size());

  const int server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  const sockaddr_un address = CacheAddress(argv[1]);
  CacheReply reply{};
  if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(server, &request, sizeof request, MSG_NOSIGNAL) < 0 ||
      recv(server, &reply, sizeof reply, 0) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot reach the server");
  }
  if (reply.offset == 0) throw std::runtime_error(value.empty() ? "no such key" : "no room");

  char* block = arena.Address(reply.offset, reply.bytes);
  value.copy(block, reply.bytes);
  if (value.empty()) std::cout << std::string_view(block, reply.bytes) << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
