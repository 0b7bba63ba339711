#include "libclient/link/quick_lane.h"

#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/places.h"
#include "common/kinds/file_system_kind.h"
#include "common/kinds/object_name.h"
#include "common/kinds/whole_file.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

constexpr size_t kLongestPlainName = 200;

// The system calls of one claim. Each way fills in the identity, and has seen by its last call that
// the journal is whole.
class Attempt {
 public:
  Attempt(JournalWriter& journal, uid_t user, const QuickClaim& claim, char* end_of_room)
      : brief{claim.how == QuickClaim::kCreateSemaphore ? Kind::kSem : Kind::kShm,
              claim.name,
              {},
              claim.terms},
        journal_(journal),
        user_(user),
        claim_(claim),
        probe_(reinterpret_cast<uid_t*>(end_of_room) - 2) {
    char* next = std::ranges::copy(kShmDirectory, path_.data()).out;
    *next++ = '/';
    if (brief.kind == Kind::kSem) next = std::ranges::copy(kSemPrefix, next).out;
    *std::ranges::copy(claim.name.substr(1), next).out = '\0';
  }

  QuickLane::Outcome CreateSegment() {
    // The intent could be taken to mean a stranger's object that was there before.
    if (!IsRandomName(claim_.name) && access(path_.data(), F_OK) == 0) return {};
    if (!IsAllAsBefore()) return {};
    journal_.SetIntent(brief, BirthClockNow());
    Fd fd(open(path_.data(), claim_.flags | O_CLOEXEC, claim_.mode));
    if (!fd) return GiveUp();
    const bool is_identified = Identify(fd.get(), "");
    return {is_identified, std::move(fd)};
  }

  // As the kind does it, so that no kill leaves a temporary file.
  QuickLane::Outcome CreateSemaphore() {
    sem_t semaphore{};
    if (sem_init(&semaphore, 1, claim_.value) != 0) return {};
    const Fd fd(open(kShmDirectory.data(), O_TMPFILE | O_RDWR | O_CLOEXEC, claim_.mode));
    if (!fd || write(fd.get(), &semaphore, sizeof semaphore) != sizeof semaphore ||
        !Identify(fd.get(), "")) {
      return {};
    }
    journal_.SetIntent(brief, BirthClockNow());
    if (!LinkNameless(fd.get(), path_.data())) return GiveUp();
    if (IsAllAsBefore()) return {true};
    // Its name is a random one, which nobody else knows yet.
    unlink(path_.data());
    return GiveUp();
  }

  QuickLane::Outcome RegisterSegment() {
    return {Identify(AT_FDCWD, path_.data()) && !journal_.IsReaderGone()};
  }

  journal::Brief brief;

 private:
  // Whether the journal is whole and has its reader, and this process its user.
  bool IsAllAsBefore() {
    return getresuid(probe_, probe_ + 1, probe_) == 0 && probe_[1] == user_ &&
           !journal_.IsReaderGone();
  }

  bool Identify(int directory, const char* path) {
    brief.identity = IdentityByFullHandle(directory, path, reinterpret_cast<int*>(probe_));
    return brief.identity.known();
  }

  QuickLane::Outcome GiveUp() {
    if (!journal_.IsCut()) journal_.ClearIntent();
    return {};
  }

  JournalWriter& journal_;
  uid_t user_;
  const QuickClaim& claim_;
  // The last bytes of the record's room. A system call that writes there fails if the journal has
  // been cut short, where a write of our own would raise SIGBUS.
  uid_t* probe_;
  std::array<char, kShmDirectory.size() + kSemPrefix.size() + kLongestPlainName + 1> path_;
};

}  // namespace

bool QuickLane::IsPlainName(std::string_view name) {
  return name.size() > 1 && name.size() <= kLongestPlainName && name.rfind('/') == 0 &&
         name[1] != '.';
}

QuickLane::Outcome QuickLane::Claim(JournalWriter& journal, uid_t user, const QuickClaim& claim) {
  if (!IsPlainName(claim.name)) return {};
  const size_t removal_bytes = is_removed_ ? journal::BytesOfBrief(last_made_.name) : 0;
  const size_t bytes = removal_bytes + journal::BytesOfBrief(claim.name);
  char* const room = journal.FindRoom(bytes);
  if (room == nullptr) return {};

  Attempt attempt(journal, user, claim, room + bytes);
  const bool creates = claim.how != QuickClaim::kRegisterSegment;
  Outcome outcome = !creates                                  ? attempt.RegisterSegment()
                    : claim.how == QuickClaim::kCreateSegment ? attempt.CreateSegment()
                                                              : attempt.CreateSemaphore();
  if (!outcome.is_recorded) return outcome;

  const SteadyTime now = SteadyNow();
  if (std::exchange(is_removed_, false)) {
    journal::EncodeRemoved({last_made_.kind, last_made_.name, std::exchange(its_identity_, {})},
                           now, journal.written(), room);
  }
  journal::EncodeRegister(attempt.brief, creates, now, journal.written() + removal_bytes,
                          room + removal_bytes);
  journal.Advance(bytes);
  if (!creates) return outcome;
  journal.ClearIntent();
  NoteMade(attempt.brief.kind, claim.name, attempt.brief.identity);
  return outcome;
}

void QuickLane::NoteMade(Kind kind, std::string_view name, const Identity& identity) {
  SHMWARDEN_CHECK(!is_removed_);
  last_made_.kind = kind;
  last_made_.name = name;
  its_identity_ = identity;
}

bool QuickLane::PutOffRemoval(Kind kind, std::string_view name) {
  if (is_removed_ || !its_identity_.known() || last_made_.kind != kind || last_made_.name != name)
    return false;
  return is_removed_ = true;
}

std::optional<op::Detach> QuickLane::TakeRemoval() {
  if (!std::exchange(is_removed_, false)) return std::nullopt;
  return op::Detach{last_made_, std::exchange(its_identity_, {}), true};
}

}  // namespace shmwarden
