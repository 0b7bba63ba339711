// shmwarden's C++17 interface, over the C one, whose header says more about each call.
// Failures are thrown as std::system_error.
#ifndef SHMWARDEN_SHMWARDEN_HPP_
#define SHMWARDEN_SHMWARDEN_HPP_

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "shmwarden/shmwarden.h"

namespace shmwarden {
inline namespace v1 {

enum class Kind { kShm = SHMWARDEN_SHM, kSem, kFile, kDir, kSysvShm, kSysvSem, kMq, kSysvMsg };
enum class Lifetime { kDefault = SHMWARDEN_DEFAULT, kCreator, kJob, kLastUser };

namespace detail {

class Failure : public std::system_error {
 public:
  explicit Failure(int number, const std::string& message = shmwarden_last_error())
      : std::system_error(number, std::generic_category()), message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;
};

inline int Check(int result) { return result >= 0 ? result : throw Failure(-result); }
inline shmwarden_kind ToC(Kind kind) { return static_cast<shmwarden_kind>(kind); }
inline shmwarden_lifetime ToC(Lifetime value) { return static_cast<shmwarden_lifetime>(value); }

// Gathers rows from a C callback, through which no exception may pass.
template <typename Row, typename CRow, Row (*Convert)(const CRow&), typename Call>
std::vector<Row> Gather(Call call) {
  std::pair<std::vector<Row>, bool> state;
  const auto each = [](const CRow* row, void* context) noexcept {
    auto& [rows, failed] = *static_cast<decltype(state)*>(context);
    try {
      rows.push_back(Convert(*row));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    return failed ? 1 : 0;
  };
  Check(call(each, &state));
  if (state.second) throw std::bad_alloc();
  return std::move(state.first);
}

}  // namespace detail

inline void Track(Kind kind, const std::string& name, Lifetime lifetime = {}, int pid = 0) {
  detail::Check(shmwarden_track(detail::ToC(kind), name.c_str(), detail::ToC(lifetime), pid));
}
inline void Keep(Kind kind, const std::string& name) {
  detail::Check(shmwarden_keep(detail::ToC(kind), name.c_str()));
}
inline void Adopt(Kind kind, const std::string& name, Lifetime lifetime = {}) {
  detail::Check(shmwarden_adopt(detail::ToC(kind), name.c_str(), detail::ToC(lifetime)));
}
inline void Transfer(Kind kind, const std::string& name, int pid) {
  detail::Check(shmwarden_transfer(detail::ToC(kind), name.c_str(), pid));
}

// An open object. The destructor unmaps and closes it. Its name stays until Remove or the end of
// its lifetime, since by then another process may own it.
template <Kind kKind>
class Object {
 public:
  // For System V, `name` is a key such as "8080"; an empty one creates an object without a key.
  static Object Create(const std::string& name, uint64_t size = 0, Lifetime lifetime = {}) {
    return Object(name, SHMWARDEN_CREATE, size, lifetime);
  }
  static Object Attach(const std::string& name) { return Object(name, SHMWARDEN_ATTACH, 0, {}); }
  static Object CreateOrAttach(const std::string& name, uint64_t size = 0, Lifetime lifetime = {}) {
    return Object(name, SHMWARDEN_CREATE_OR_ATTACH, size, lifetime);
  }

  bool created() const { return shmwarden_created(handle_.get()) != 0; }
  std::string name() const { return shmwarden_name(handle_.get()); }
  uint64_t size() const { return shmwarden_size(handle_.get()); }
  char* data() const { return static_cast<char*>(shmwarden_data(handle_.get())); }
  int fd() const { return shmwarden_fd(handle_.get()); }
  int sysv_id() const { return shmwarden_sysv_id(handle_.get()); }
  sem_t* semaphore() const { return static_cast<sem_t*>(shmwarden_semaphore(handle_.get())); }

  void Remove() { detail::Check(shmwarden_remove(handle_.get())); }
  void Keep() { v1::Keep(kKind, name()); }
  void Adopt(Lifetime lifetime = {}) { v1::Adopt(kKind, name(), lifetime); }
  void Transfer(int pid) { v1::Transfer(kKind, name(), pid); }

 private:
  Object(const std::string& name, shmwarden_opening opening, uint64_t size, Lifetime lifetime) {
    const bool keyless = name.empty() && (kKind == Kind::kSysvShm || kKind == Kind::kSysvSem ||
                                          kKind == Kind::kSysvMsg);
    shmwarden_object* handle = nullptr;
    detail::Check(shmwarden_open(detail::ToC(kKind), keyless ? nullptr : name.c_str(), opening,
                                 size, detail::ToC(lifetime), &handle));
    handle_.reset(handle);
  }

  std::unique_ptr<shmwarden_object, void (*)(shmwarden_object*)> handle_{nullptr, shmwarden_close};
};

using SharedMemory = Object<Kind::kShm>;
using Semaphore = Object<Kind::kSem>;
using File = Object<Kind::kFile>;
using Directory = Object<Kind::kDir>;
using SysvMemory = Object<Kind::kSysvShm>;
using SysvSemaphores = Object<Kind::kSysvSem>;
using MessageQueue = Object<Kind::kMq>;
using SysvQueue = Object<Kind::kSysvMsg>;

struct Resource {
  Kind kind;
  std::string name;
  uint64_t bytes;
  Lifetime lifetime;
  std::string state;
  int owner_pid;
  std::string owner_command;
  size_t attachers;

  static Resource From(const shmwarden_resource& row) {
    return {static_cast<Kind>(row.kind),
            row.name,
            row.bytes,
            static_cast<Lifetime>(row.lifetime),
            row.state,
            row.owner_pid,
            row.owner_command,
            row.attachers};
  }
};

inline std::vector<Resource> Resources() {
  return detail::Gather<Resource, shmwarden_resource, Resource::From>(shmwarden_list);
}

// One request of the socket protocol, and its reply.
inline std::string Query(const std::string& request) {
  char* reply = nullptr;
  detail::Check(shmwarden_query(request.c_str(), &reply));
  return std::unique_ptr<char, void (*)(char*)>(reply, shmwarden_free).get();
}

struct Holder {
  int slot;
  int pid;
  bool alive;
  std::string host;
  std::string command;
  std::string description;

  static Holder From(const shmwarden_holder& row) {
    return {row.slot, row.pid, row.alive != 0, row.host, row.command, row.description};
  }
};

class Lock;
// Holds the least-used choice.
inline Lock Pick(const std::vector<std::string>& choices, const std::string& prefix = "");

// One slot of a lock, or one choice, held until it is destroyed or this process dies.
class Lock {
 public:
  using Timeout = std::chrono::milliseconds;
  static constexpr Timeout kForEver{-1};

  // Waits for as long as it takes.
  explicit Lock(const std::string& path, int slots = 1) {
    Retry(kForEver, [&](int64_t left) { return Acquire(path, slots, left); });
  }
  static std::optional<Lock> Try(const std::string& path, int slots = 1, Timeout timeout = {}) {
    Lock lock;
    if (Retry(timeout, [&](int64_t left) { return lock.Acquire(path, slots, left); })) return lock;
    return std::nullopt;
  }
  // Waits for a free slot without taking it.
  static bool Wait(const std::string& path, int slots = 1, Timeout timeout = kForEver) {
    return Retry(timeout,
                 [&](int64_t left) { return shmwarden_lock_wait(path.c_str(), slots, left); });
  }
  static std::vector<Holder> Holders(const std::string& path, int slots = 1) {
    return detail::Gather<Holder, shmwarden_holder, Holder::From>([&](auto each, void* context) {
      return shmwarden_lock_holders(path.c_str(), slots, each, context);
    });
  }

  // The slot's number, or after Pick the choice's.
  int index() const { return index_; }
  void Release() { handle_.reset(); }

 private:
  friend Lock Pick(const std::vector<std::string>& choices, const std::string& prefix);
  Lock() = default;

  int Acquire(const std::string& path, int slots, int64_t timeout_ms) {
    shmwarden_lock* handle = nullptr;
    index_ = shmwarden_lock_acquire(path.c_str(), slots, timeout_ms, &handle);
    handle_.reset(handle);
    return index_;
  }

  template <typename Call>
  static bool Retry(Timeout timeout, Call call) {
    const auto start = std::chrono::steady_clock::now();
    int result = call(timeout.count());
    while (result == -EINTR) {
      const auto spent =
          std::chrono::duration_cast<Timeout>(std::chrono::steady_clock::now() - start);
      result = call(timeout < Timeout() ? -1 : timeout < spent ? 0 : (timeout - spent).count());
    }
    return result != -ETIMEDOUT && detail::Check(result) >= 0;
  }

  std::unique_ptr<shmwarden_lock, int (*)(shmwarden_lock*)> handle_{nullptr,
                                                                    shmwarden_lock_release};
  int index_ = 0;
};

inline Lock Pick(const std::vector<std::string>& choices, const std::string& prefix) {
  std::vector<const char*> names;
  names.reserve(choices.size());
  for (const std::string& choice : choices) names.push_back(choice.c_str());
  Lock lock;
  shmwarden_lock* handle = nullptr;
  lock.index_ = detail::Check(shmwarden_pick(names.data(), names.size(), prefix.c_str(), &handle));
  lock.handle_.reset(handle);
  return lock;
}

}  // namespace v1
}  // namespace shmwarden

#endif  // SHMWARDEN_SHMWARDEN_HPP_
