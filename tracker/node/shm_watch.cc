#include "tracker/node/shm_watch.h"

#include <sys/fanotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/base/places.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

// These are newer than the oldest headers that we build with.
constexpr unsigned kReportDirectoryNameAndTarget = 0x1e00;
constexpr unsigned kMarkFileSystem = 0x100;
constexpr uint64_t kCreateEvent = 0x100;
constexpr uint64_t kDeleteEvent = 0x200;
constexpr uint64_t kRenameEvent = 0x10000000;
enum InfoType : uint8_t { kObjectInfo = 1, kPlaceInfo = 2, kOldPlaceInfo = 10, kNewPlaceInfo = 12 };

struct InfoHeader {
  InfoType type;
  uint8_t padding;
  uint16_t bytes;
};
struct HandleHeader {
  std::array<int32_t, 2> file_system;
  uint32_t bytes;
  int32_t type;
};

constexpr size_t kEventBufferBytes = size_t{32} << 10;
constexpr size_t kLongestEventBytes = 1024;

template <typename T>
T TakeValue(std::string_view& bytes) {
  T value{};
  const size_t length = std::min(sizeof value, bytes.size());
  std::memcpy(&value, bytes.data(), length);
  bytes.remove_prefix(length);
  return value;
}

ShmEvent::Place ParsePlace(std::string_view info) {
  const auto header = TakeValue<HandleHeader>(info);
  const std::string_view handle = info.substr(0, header.bytes);
  info.remove_prefix(handle.size());
  return {IdentityOfHandle(header.type, handle), std::string(info.substr(0, info.find('\0')))};
}

ShmEvent ParseEvent(const fanotify_event_metadata& head, std::string_view infos) {
  const auto has = [&](uint64_t bit) { return (head.mask & bit) != 0; };
  ShmEvent event{has(kCreateEvent), has(kDeleteEvent), has(FAN_OPEN),
                 has(kRenameEvent), has(FAN_ONDIR),    has(FAN_MODIFY)};
  event.pid = head.pid;
  while (infos.size() >= sizeof(InfoHeader)) {
    const auto header = TakeValue<InfoHeader>(infos);
    std::string_view info = infos.substr(0, header.bytes - sizeof header);
    infos.remove_prefix(info.size());
    if (header.type == kObjectInfo) event.object = ParsePlace(info).directory;
    if (header.type == kPlaceInfo || header.type == kOldPlaceInfo) event.at = ParsePlace(info);
    if (header.type == kNewPlaceInfo) event.to = ParsePlace(info);
  }
  return event;
}

Error ExplainRefusal(int failure) {
  const std::string without = ". `shmwarden du` and `clean --all-users` work without it";
  if (failure == EPERM || failure == EACCES) {
    return {kForbidden,
            "node has no right to use fanotify; run it as root on the host, with CAP_SYS_ADMIN" +
                without};
  }
  const Error why = SystemError(
      "node needs fanotify as Linux 5.17 and newer have it, and this kernel says", failure);
  return {kUnavailable, why.message + without};
}

}  // namespace

Result<ShmWatch> ShmWatch::Start(Scope scope) {
  ShmWatch watch;
  // We need one mark. To ask for no limit makes the kernel refuse an ordinary user, whose events
  // would not say who made them.
  watch.group_ = Fd(fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK |
                                      FAN_UNLIMITED_MARKS | kReportDirectoryNameAndTarget,
                                  O_RDONLY));
  if (!watch.group_) return ExplainRefusal(errno);
  watch.shm_ = Open(std::string(kShmDirectory), O_RDONLY | O_DIRECTORY);
  if (!watch.shm_) return SystemError("cannot open /dev/shm");
  if (FileSystemOf(watch.shm_.get()) != FileSystem::kMemory)
    return Error{kUnavailable,
                 "/dev/shm is no tmpfs here, and node watches nothing else; mount one there"};
  int mount = 0;
  watch.top_ = IdentityByFullHandle(watch.shm_.get(), "", &mount);
  if (!watch.top_.known()) return ExplainRefusal(errno);
  file_handle no_room{};
  name_to_handle_at(watch.shm_.get(), "", &no_room, &mount, AT_EMPTY_PATH);
  watch.handle_bytes_ = no_room.handle_bytes;
  if (watch.handle_bytes_ > 2 * sizeof(uint64_t)) return ExplainRefusal(EOVERFLOW);
  const bool is_all = scope == kAllUse;
  const uint64_t events =
      kCreateEvent | kDeleteEvent | kRenameEvent | FAN_ONDIR | (is_all ? FAN_OPEN | FAN_MODIFY : 0);
  if (fanotify_mark(watch.fd(), FAN_MARK_ADD | (is_all ? kMarkFileSystem : 0), events,
                    watch.shm_.get(), nullptr) != 0) {
    return ExplainRefusal(errno);
  }
  return watch;
}

ShmWatch::Queue ShmWatch::Read(std::vector<ShmEvent>& events) const {
  std::array<char, kEventBufferBytes> buffer;
  const ssize_t got = read(fd(), buffer.data(), buffer.size());
  // A read that fails in another way may have dropped an event.
  if (got < 0)
    return errno == EAGAIN  ? Queue::kDrained
           : errno == EINTR ? Queue::kHasMore
                            : Queue::kOverflowed;
  std::string_view bytes(buffer.data(), static_cast<size_t>(got));
  Queue queue =
      bytes.size() + kLongestEventBytes < buffer.size() ? Queue::kDrained : Queue::kHasMore;
  while (!bytes.empty()) {
    const auto head = TakeValue<fanotify_event_metadata>(bytes);
    const std::string_view infos = bytes.substr(0, head.event_len - sizeof head);
    bytes.remove_prefix(infos.size());
    if ((head.mask & FAN_Q_OVERFLOW) != 0) {
      queue = Queue::kOverflowed;
    } else {
      events.push_back(ParseEvent(head, infos));
    }
  }
  return queue;
}

Fd ShmWatch::OpenByHandle(const Identity& object) const {
  const std::array<uint64_t, 2> words{object.high, object.low};
  SHMWARDEN_CHECK(handle_bytes_ <= sizeof words);
  alignas(file_handle) std::array<char, sizeof(file_handle) + sizeof words> storage{};
  auto* handle = reinterpret_cast<file_handle*>(storage.data());
  handle->handle_bytes = handle_bytes_;
  handle->handle_type = static_cast<int>(object.extra);
  std::memcpy(storage.data() + sizeof(file_handle), words.data(), sizeof words);
  return Fd(open_by_handle_at(shm_.get(), handle, O_PATH | O_CLOEXEC));
}

// To look for a missing name locks the directory against the programs that create in it. Mostly the
// handle shows that the object has no name at all.
bool ShmWatch::IsThere(const std::string& name, const Identity& identity) const {
  const Fd opened = OpenByHandle(identity);
  if (!opened && errno == ESTALE) return false;
  const auto facts = opened ? PeekAt(opened.get(), "") : std::nullopt;
  int mount = 0;
  return (!facts || facts->stx_nlink > 0) &&
         IdentityByFullHandle(shm_.get(), name.c_str(), &mount) == identity;
}

}  // namespace shmwarden
