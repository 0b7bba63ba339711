// How the example cache's server and client talk: one datagram each way, on an abstract socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <string>

struct CacheRequest {
  std::array<char, 64> key;
  uint64_t bytes;  // To store so many under the key, or with 0 to look it up.
};

struct CacheReply {
  uint64_t offset;  // 0 if there is no such key, or no room.
  uint64_t bytes;
};

inline sockaddr_un CacheAddress(const std::string& port) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  ("shmwarden-example-cache-" + port).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}
