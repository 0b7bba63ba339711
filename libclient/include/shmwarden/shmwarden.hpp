// shmwarden's C++17 interface, over the C one, whose header says more about each call.
//
// Failures are thrown as std::system_error. Each call also has an overload that ends in a
// std::error_code, which it sets or clears instead; shmwarden_last_error() then has the message.
// Under -fno-exceptions, a failure of any other overload prints its message and aborts.
#ifndef SHMWARDEN_SHMWARDEN_HPP_
#define SHMWARDEN_SHMWARDEN_HPP_

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "shmwarden/shmwarden.h"

// Define it as nothing to do without the warnings.
#ifndef SHMWARDEN_NODISCARD
#define SHMWARDEN_NODISCARD [[nodiscard]]
#endif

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

// Without an `error` to set, it throws.
inline void Fail(std::error_code* error, int number, const std::string& message) {
  if (error != nullptr) return error->assign(number, std::generic_category());
#if __cpp_exceptions
  throw Failure(number, message);
#else
  (void)std::fprintf(stderr, "shmwarden: %s\n", message.c_str());
  std::abort();
#endif
}

// For the result of a C call.
inline bool Succeeded(int result, std::error_code* error = nullptr) {
  if (error != nullptr) error->clear();
  if (result < 0) Fail(error, -result, shmwarden_last_error());
  return result >= 0;
}

inline shmwarden_kind ToC(Kind kind) { return static_cast<shmwarden_kind>(kind); }
inline shmwarden_lifetime ToC(Lifetime value) { return static_cast<shmwarden_lifetime>(value); }

// Gathers rows from a C callback, through which no exception may pass.
template <typename Row, typename CRow, Row (*Convert)(const CRow&), typename Call>
std::vector<Row> Gather(Call call, std::error_code* error) {
  std::pair<std::vector<Row>, bool> state;
  const auto each = [](const CRow* row, void* context) noexcept {
    auto& [rows, failed] = *static_cast<decltype(state)*>(context);
#if __cpp_exceptions
    try {
      rows.push_back(Convert(*row));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
#else
    rows.push_back(Convert(*row));
#endif
    return failed ? 1 : 0;
  };
  if (!Succeeded(call(each, &state), error)) return {};
#if __cpp_exceptions
  if (state.second) throw std::bad_alloc();
#endif
  return std::move(state.first);
}

inline std::string Query(const std::string& request, std::error_code* error) {
  char* reply = nullptr;
  if (!Succeeded(shmwarden_query(request.c_str(), &reply), error)) return {};
  return std::unique_ptr<char, void (*)(char*)>(reply, shmwarden_free).get();
}

}  // namespace detail

inline void Track(Kind kind, const std::string& name, Lifetime lifetime = {}, int pid = 0) {
  detail::Succeeded(shmwarden_track(detail::ToC(kind), name.c_str(), detail::ToC(lifetime), pid));
}
inline void Track(Kind kind, const std::string& name, Lifetime lifetime, int pid,
                  std::error_code& error) {
  detail::Succeeded(shmwarden_track(detail::ToC(kind), name.c_str(), detail::ToC(lifetime), pid),
                    &error);
}
inline void Keep(Kind kind, const std::string& name) {
  detail::Succeeded(shmwarden_keep(detail::ToC(kind), name.c_str()));
}
inline void Keep(Kind kind, const std::string& name, std::error_code& error) {
  detail::Succeeded(shmwarden_keep(detail::ToC(kind), name.c_str()), &error);
}
inline void Adopt(Kind kind, const std::string& name, Lifetime lifetime = {}) {
  detail::Succeeded(shmwarden_adopt(detail::ToC(kind), name.c_str(), detail::ToC(lifetime)));
}
inline void Adopt(Kind kind, const std::string& name, Lifetime lifetime, std::error_code& error) {
  detail::Succeeded(shmwarden_adopt(detail::ToC(kind), name.c_str(), detail::ToC(lifetime)),
                    &error);
}
inline void Transfer(Kind kind, const std::string& name, int pid) {
  detail::Succeeded(shmwarden_transfer(detail::ToC(kind), name.c_str(), pid));
}
inline void Transfer(Kind kind, const std::string& name, int pid, std::error_code& error) {
  detail::Succeeded(shmwarden_transfer(detail::ToC(kind), name.c_str(), pid), &error);
}

struct CreateOptions {
  uint64_t size = 0;
  Lifetime lifetime = Lifetime::kDefault;
  unsigned mode = 0;  // Such as 0640, whatever the umask. With 0 it is private to the user.
};

namespace detail {

// Null after a failure that has set `error`.
inline shmwarden_object* Open(Kind kind, const std::string& name, shmwarden_opening opening,
                              const CreateOptions& options, bool read_only,
                              std::error_code* error) {
  const bool keyless =
      name.empty() && (kind == Kind::kSysvShm || kind == Kind::kSysvSem || kind == Kind::kSysvMsg);
  shmwarden_open_options how{};
  how.struct_size = sizeof how;
  how.size = options.size;
  how.opening = opening;
  how.lifetime = ToC(options.lifetime);
  how.mode = options.mode;
  how.read_only = read_only ? 1 : 0;
  shmwarden_object* handle = nullptr;
  Succeeded(shmwarden_open_with(ToC(kind), keyless ? nullptr : name.c_str(), &how, &handle), error);
  return handle;
}

}  // namespace detail

template <Kind kKind>
class ReadOnly;

// An open object. The destructor unmaps and closes it. Its name stays until Remove or the end of
// its lifetime, unless it is given to a Scoped.
template <Kind kKind>
class Object {
 public:
  // For System V, `name` is a key such as "8080"; an empty one creates an object without a key.
  SHMWARDEN_NODISCARD static Object Create(const std::string& name, uint64_t size = 0,
                                           Lifetime lifetime = {}) {
    return Create(name, CreateOptions{size, lifetime});
  }
  SHMWARDEN_NODISCARD static Object Create(const std::string& name, const CreateOptions& options) {
    return Object(name, SHMWARDEN_CREATE, options, false, nullptr);
  }
  SHMWARDEN_NODISCARD static std::optional<Object> Create(const std::string& name,
                                                          const CreateOptions& options,
                                                          std::error_code& error) {
    return IfOpen(Object(name, SHMWARDEN_CREATE, options, false, &error));
  }

  SHMWARDEN_NODISCARD static Object CreateOrAttach(const std::string& name, uint64_t size = 0,
                                                   Lifetime lifetime = {}) {
    return CreateOrAttach(name, CreateOptions{size, lifetime});
  }
  SHMWARDEN_NODISCARD static Object CreateOrAttach(const std::string& name,
                                                   const CreateOptions& options) {
    return Object(name, SHMWARDEN_CREATE_OR_ATTACH, options, false, nullptr);
  }
  SHMWARDEN_NODISCARD static std::optional<Object> CreateOrAttach(const std::string& name,
                                                                  const CreateOptions& options,
                                                                  std::error_code& error) {
    return IfOpen(Object(name, SHMWARDEN_CREATE_OR_ATTACH, options, false, &error));
  }

  SHMWARDEN_NODISCARD static Object Attach(const std::string& name) {
    return Object(name, SHMWARDEN_ATTACH, {}, false, nullptr);
  }
  SHMWARDEN_NODISCARD static std::optional<Object> Attach(const std::string& name,
                                                          std::error_code& error) {
    return IfOpen(Object(name, SHMWARDEN_ATTACH, {}, false, &error));
  }
  SHMWARDEN_NODISCARD static ReadOnly<kKind> AttachReadOnly(const std::string& name) {
    return ReadOnly<kKind>(Object(name, SHMWARDEN_ATTACH, {}, true, nullptr));
  }
  SHMWARDEN_NODISCARD static std::optional<ReadOnly<kKind>> AttachReadOnly(const std::string& name,
                                                                           std::error_code& error) {
    Object object(name, SHMWARDEN_ATTACH, {}, true, &error);
    if (error) return std::nullopt;
    return ReadOnly<kKind>(std::move(object));
  }

  SHMWARDEN_NODISCARD bool created() const { return shmwarden_created(handle_.get()) != 0; }
  SHMWARDEN_NODISCARD std::string name() const { return shmwarden_name(handle_.get()); }
  SHMWARDEN_NODISCARD uint64_t size() const { return shmwarden_size(handle_.get()); }
  SHMWARDEN_NODISCARD char* data() const {
    return static_cast<char*>(shmwarden_data(handle_.get()));
  }
  SHMWARDEN_NODISCARD int fd() const { return shmwarden_fd(handle_.get()); }
  SHMWARDEN_NODISCARD int sysv_id() const { return shmwarden_sysv_id(handle_.get()); }
  SHMWARDEN_NODISCARD sem_t* semaphore() const {
    return static_cast<sem_t*>(shmwarden_semaphore(handle_.get()));
  }

  void Remove() { detail::Succeeded(shmwarden_remove(handle_.get())); }
  void Remove(std::error_code& error) {
    detail::Succeeded(shmwarden_remove(handle_.get()), &error);
  }
  // What Scoped does. Says whether it has removed it.
  bool RemoveIfOwner() noexcept { return handle_ && shmwarden_remove_if_owner(handle_.get()) == 1; }
  void Keep() { v1::Keep(kKind, name()); }
  void Keep(std::error_code& error) { v1::Keep(kKind, name(), error); }
  void Adopt(Lifetime lifetime = {}) { v1::Adopt(kKind, name(), lifetime); }
  void Adopt(Lifetime lifetime, std::error_code& error) {
    v1::Adopt(kKind, name(), lifetime, error);
  }
  void Transfer(int pid) { v1::Transfer(kKind, name(), pid); }
  void Transfer(int pid, std::error_code& error) { v1::Transfer(kKind, name(), pid, error); }

 private:
  Object(const std::string& name, shmwarden_opening opening, const CreateOptions& options,
         bool read_only, std::error_code* error)
      : handle_(detail::Open(kKind, name, opening, options, read_only, error), shmwarden_close) {}

  static std::optional<Object> IfOpen(Object object) {
    if (!object.handle_) return std::nullopt;
    return object;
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

// An attach that cannot write to the object, remove it or take it over.
template <Kind kKind>
class ReadOnly {
 public:
  SHMWARDEN_NODISCARD std::string name() const { return object_.name(); }
  SHMWARDEN_NODISCARD uint64_t size() const { return object_.size(); }
  SHMWARDEN_NODISCARD const char* data() const { return object_.data(); }
  SHMWARDEN_NODISCARD int fd() const { return object_.fd(); }
  SHMWARDEN_NODISCARD int sysv_id() const { return object_.sysv_id(); }

 private:
  friend class Object<kKind>;
  explicit ReadOnly(Object<kKind> object) : object_(std::move(object)) {}

  Object<kKind> object_;
};

// Holds an Object or an Arena, and at the end of its scope removes it if this process still owns
// it. So a fork or an attacher removes nothing, nor does one who has kept it or handed it on.
template <typename Held>
class Scoped {
 public:
  explicit Scoped(Held held) : held_(std::move(held)) {}
  Scoped(Scoped&&) noexcept = default;
  Scoped& operator=(Scoped other) noexcept {
    std::swap(held_, other.held_);
    return *this;
  }
  ~Scoped() { held_.RemoveIfOwner(); }

  Held& operator*() { return held_; }
  const Held& operator*() const { return held_; }
  Held* operator->() { return &held_; }
  const Held* operator->() const { return &held_; }

 private:
  Held held_;
};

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

SHMWARDEN_NODISCARD inline std::vector<Resource> Resources() {
  return detail::Gather<Resource, shmwarden_resource, Resource::From>(shmwarden_list, nullptr);
}
SHMWARDEN_NODISCARD inline std::vector<Resource> Resources(std::error_code& error) {
  return detail::Gather<Resource, shmwarden_resource, Resource::From>(shmwarden_list, &error);
}

// One request of the socket protocol, and its reply.
inline std::string Query(const std::string& request) { return detail::Query(request, nullptr); }
inline std::string Query(const std::string& request, std::error_code& error) {
  return detail::Query(request, &error);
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

struct PickOptions {
  // With none, they are the devices that `variable` lists, or else the machine's GPUs.
  std::vector<std::string> choices = {};
  std::string variable = {};
  std::string prefix = {};
  int max_users = 0;
  int count = 1;
  std::chrono::milliseconds timeout{-1};  // A negative one waits for ever.
};

class Lock;
// Holds the least-used choice.
inline Lock Pick(const std::vector<std::string>& choices, const std::string& prefix = "");
// The same with a limit, a count or the machine's GPUs. A timeout is the failure ETIMEDOUT.
inline Lock PickWith(const PickOptions& options);
SHMWARDEN_NODISCARD inline std::optional<Lock> PickWith(const PickOptions& options,
                                                        std::error_code& error);

// One slot of a lock, or the choices of one pick, held until it is destroyed or this process dies.
class SHMWARDEN_NODISCARD Lock {
 public:
  using Timeout = std::chrono::milliseconds;
  static constexpr Timeout kForEver{-1};

  // Waits for as long as it takes.
#if __has_cpp_attribute(nodiscard) >= 201907  // Older compilers take none on a constructor.
  SHMWARDEN_NODISCARD
#endif
  explicit Lock(const std::string& path, int slots = 1) {
    detail::Succeeded(Acquire(path, slots, kForEver));
  }
  // Here and in Wait, a timeout is no failure.
  SHMWARDEN_NODISCARD static std::optional<Lock> Try(const std::string& path, int slots = 1,
                                                     Timeout timeout = {}) {
    return TryOrFail(path, slots, timeout, nullptr);
  }
  SHMWARDEN_NODISCARD static std::optional<Lock> Try(const std::string& path, int slots,
                                                     Timeout timeout, std::error_code& error) {
    return TryOrFail(path, slots, timeout, &error);
  }
  // Waits for a free slot without taking it.
  static bool Wait(const std::string& path, int slots = 1, Timeout timeout = kForEver) {
    return CameInTime(AwaitFreeSlot(path, slots, timeout), nullptr);
  }
  static bool Wait(const std::string& path, int slots, Timeout timeout, std::error_code& error) {
    return CameInTime(AwaitFreeSlot(path, slots, timeout), &error);
  }
  SHMWARDEN_NODISCARD static std::vector<Holder> Holders(const std::string& path, int slots = 1) {
    return ListHolders(path, slots, nullptr);
  }
  SHMWARDEN_NODISCARD static std::vector<Holder> Holders(const std::string& path, int slots,
                                                         std::error_code& error) {
    return ListHolders(path, slots, &error);
  }

  // The slot's number, or after a pick the first choice's.
  SHMWARDEN_NODISCARD int index() const { return index_; }
  SHMWARDEN_NODISCARD std::vector<std::string> choices() const {
    std::vector<std::string> held;
    while (const char* choice = shmwarden_lock_choice(handle_.get(), held.size(), nullptr))
      held.emplace_back(choice);
    return held;
  }
  void Release() { handle_.reset(); }

 private:
  friend Lock Pick(const std::vector<std::string>& choices, const std::string& prefix);
  friend Lock PickWith(const PickOptions& options);
  friend std::optional<Lock> PickWith(const PickOptions& options, std::error_code& error);
  Lock() = default;

  template <typename Call>
  static int Repeat(Timeout timeout, Call call) {
    const auto start = std::chrono::steady_clock::now();
    int result = call(timeout.count());
    while (result == -EINTR) {
      const auto spent =
          std::chrono::duration_cast<Timeout>(std::chrono::steady_clock::now() - start);
      result = call(timeout < Timeout() ? -1 : timeout < spent ? 0 : (timeout - spent).count());
    }
    return result;
  }

  template <typename Call>
  int Hold(Timeout timeout, Call call) {
    shmwarden_lock* handle = nullptr;
    index_ = Repeat(timeout, [&](int64_t left) { return call(left, &handle); });
    handle_.reset(handle);
    return index_;
  }

  int Acquire(const std::string& path, int slots, Timeout timeout) {
    return Hold(timeout, [&](int64_t left, shmwarden_lock** handle) {
      return shmwarden_lock_acquire(path.c_str(), slots, left, handle);
    });
  }

  int Choose(const PickOptions& options, bool finds_devices) {
    std::vector<const char*> names;
    names.reserve(options.choices.size() + 1);
    for (const std::string& choice : options.choices) names.push_back(choice.c_str());
    names.push_back(nullptr);
    shmwarden_pick_options how{};
    how.struct_size = sizeof how;
    how.choices = finds_devices && options.choices.empty() ? nullptr : names.data();
    how.choice_count = options.choices.size();
    how.variable = options.variable.c_str();
    how.prefix = options.prefix.c_str();
    how.max_users = options.max_users;
    how.count = options.count;
    return Hold(options.timeout, [&](int64_t left, shmwarden_lock** handle) {
      return shmwarden_pick_with(&how, left, handle);
    });
  }

  static bool CameInTime(int result, std::error_code* error) {
    return detail::Succeeded(result == -ETIMEDOUT ? 0 : result, error) && result >= 0;
  }
  static std::optional<Lock> TryOrFail(const std::string& path, int slots, Timeout timeout,
                                       std::error_code* error) {
    Lock lock;
    if (CameInTime(lock.Acquire(path, slots, timeout), error)) return lock;
    return std::nullopt;
  }
  static int AwaitFreeSlot(const std::string& path, int slots, Timeout timeout) {
    return Repeat(timeout,
                  [&](int64_t left) { return shmwarden_lock_wait(path.c_str(), slots, left); });
  }
  static std::vector<Holder> ListHolders(const std::string& path, int slots,
                                         std::error_code* error) {
    const auto list = [&](auto each, void* context) {
      return shmwarden_lock_holders(path.c_str(), slots, each, context);
    };
    return detail::Gather<Holder, shmwarden_holder, Holder::From>(list, error);
  }

  std::unique_ptr<shmwarden_lock, int (*)(shmwarden_lock*)> handle_{nullptr,
                                                                    shmwarden_lock_release};
  int index_ = 0;
};

inline Lock Pick(const std::vector<std::string>& choices, const std::string& prefix) {
  Lock lock;
  detail::Succeeded(lock.Choose({choices, "", prefix}, false));
  return lock;
}

inline Lock PickWith(const PickOptions& options) {
  Lock lock;
  detail::Succeeded(lock.Choose(options, true));
  return lock;
}

inline std::optional<Lock> PickWith(const PickOptions& options, std::error_code& error) {
  Lock lock;
  if (detail::Succeeded(lock.Choose(options, true), &error)) return lock;
  return std::nullopt;
}

}  // namespace v1
}  // namespace shmwarden

#endif  // SHMWARDEN_SHMWARDEN_HPP_
