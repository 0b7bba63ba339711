#include "tracker/stage/staged_copy.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/whole_file.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "libclient/link/session.h"
#include "libclient/objects/by_name.h"
#include "libclient/objects/create.h"
#include "libclient/objects/early_removal.h"

namespace shmwarden {
namespace {

// One who probes or removes a copy has its lock for a moment, and so has one who is just dying.
constexpr Duration kPatienceWithLock = 2s;
const Claim kUntilDeath{{Lifetime::kCreator}};

ObjectName ObjectAt(const std::string& path, const struct statx& facts) {
  return {S_ISDIR(facts.stx_mode) ? Kind::kDir : Kind::kFile, path};
}

// Once this has succeeded, nobody removes it. ENOENT says that it has gone before that.
Status HoldInPlace(OpenObject& held) {
  const std::string& path = held.object.name;
  held.fd = OpenToLook(path);
  if (!held.fd) return held.Cannot("open");
  const Identity found = IdentityOf(held.fd.get());
  if (!held.identity.known()) held.identity = found;
  if (LockFile(held.fd.get(), LockMode::kShared, kPatienceWithLock) != LockOutcome::kTaken)
    return held.Cannot("lock");
  const bool is_there =
      found == held.identity && IdentifyAt(AT_FDCWD, path.c_str(), found.scheme).Shows(found);
  return is_there ? Status() : held.Cannot("lock", ENOENT);
}

Error NotOurs(const std::string& path, const struct statx& facts) {
  const std::string why = facts.stx_uid == geteuid()
                              ? "exists, and is no copy that `shmwarden stage` looks after"
                              : fmt::format("exists, and belongs to uid {}", facts.stx_uid);
  return {SystemCode(EEXIST), fmt::format("{} {}; choose another place", Quoted(path), why)};
}

Status RemoveOncePossible(const OpenObject& leftover) {
  for (const SteadyTime deadline = SteadyNow() + kPatienceWithLock;; Nap(5ms)) {
    Status removed = RemoveWithContents(leftover.object, leftover.identity);
    if (removed.Is(ENOENT)) return {};
    if (!removed.Is(EBUSY) || SteadyNow() >= deadline) return removed;
  }
}

}  // namespace

Result<StagePlace> StagePlace::At(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const std::string leaf = LeafOf(path);
  if (leaf.empty() || leaf == "." || leaf == "..")
    return Error{kBadName, Quoted(path) + " is no place for a copy; give it a name of its own"};
  const Result<std::string> resolved = ResolveName(Kind::kFile, path);
  SHMWARDEN_TRY(resolved);
  const std::string directory = ParentOf(*resolved);
  if (access(directory.c_str(), W_OK | X_OK) != 0)
    return SystemError("cannot make a copy in " + Quoted(directory));
  StageFiles files(*resolved);
  Result<SlotLock> turn = SlotLock::At(files.turn, 1);
  SHMWARDEN_TRY(turn);
  return StagePlace{*resolved, std::move(files), std::move(*turn)};
}

Status StagedCopy::OpenRecord(const std::string& path) {
  record_file_ = {{Kind::kFile, path}};
  std::optional<StageRecord> record = ReadStageRecord(path);
  if (!record) {
    const auto facts = StatAt(AT_FDCWD, path.c_str());
    return facts ? NotOurs(path, *facts) : record_file_.Cannot("open");
  }
  record_ = std::move(*record);
  return HoldInPlace(record_file_);
}

Result<StagedCopy> StagedCopy::Find(const StagePlace& place) {
  const Error none{kNotFound, "there is no copy"};
  const auto facts = StatAt(AT_FDCWD, place.path.c_str());
  if (!facts) return errno == ENOENT ? none : SystemError("cannot look at " + Quoted(place.path));
  StagedCopy found;
  const ObjectName object = ObjectAt(place.path, *facts);
  const auto is_named_by = [&](const std::string& path) {
    return found.OpenRecord(path).ok() &&
           IdentifyAt(AT_FDCWD, place.path.c_str(), found.record_.copy.scheme)
               .Shows(found.record_.copy);
  };
  const bool is_ours = facts->stx_uid == geteuid() &&
                       (is_named_by(place.files.kept) || is_named_by(place.files.record));
  // The tracker may have removed the record already, and be about to remove the copy.
  if (!is_ours) return Settle({object}) || !Exists(place.path) ? none : NotOurs(place.path, *facts);
  // On a network file system, the lock of a directory does not reach the other machine.
  if (found.record_.boot != BootId() && found.record_.host != OwnStamp().host) {
    return Error{SystemCode(EEXIST),
                 fmt::format("{} was staged on {}; choose a place of this machine's own",
                             Quoted(place.path), Printable(found.record_.host))};
  }
  found.copy_ = {object, found.record_.copy};
  found.had_users_ = ProbeLock(OpenToLook(place.path).get()) != LockState::kFree;
  SHMWARDEN_TRY(HoldInPlace(found.copy_));
  return found;
}

Status StagedCopy::ClearDraft(const StagePlace& place) {
  // The copy that it has kept has been removed or renamed.
  if (ReadStageRecord(place.files.kept)) unlink(place.files.kept.c_str());
  StagedCopy left;
  Status has_record = left.OpenRecord(place.files.record);
  if (!has_record.ok() && !has_record.Is(ENOENT)) return has_record;
  if (const auto facts = StatAt(AT_FDCWD, place.files.draft.c_str())) {
    // Only the one who has the turn makes anything of ours under this name.
    if (facts->stx_uid != geteuid()) return NotOurs(place.files.draft, *facts);
    const Identity identity = IdentifyAt(AT_FDCWD, place.files.draft.c_str()).identity;
    SHMWARDEN_TRY(RemoveOncePossible({ObjectAt(place.files.draft, *facts), identity}));
  }
  if (!has_record.ok()) return {};
  // Jobs can still have its lock, if someone has removed their copy by hand.
  const Status removed = RemoveTracked(left.record_file_.object, left.record_file_.identity);
  return removed.Is(ENOENT) ? Status() : removed;
}

Status StagedCopy::MakeDraft(const StagePlace& place, bool is_directory) {
  copy_ = {{is_directory ? Kind::kDir : Kind::kFile, place.files.draft}};
  const StatePlace state = Session()->place();
  SHMWARDEN_TRY(CheckOwnable({copy_.object.kind, place.path}, {state}));
  SHMWARDEN_TRY(OpenTracked(copy_, Opening::kCreate, {.ignores_umask = true}, kUntilDeath));
  return HoldInPlace(copy_);
}

Status StagedCopy::WriteRecord(const StagePlace& place) {
  record_file_ = {{Kind::kFile, place.files.record}};
  const auto fill = [&](int fd) {
    fchmod(fd, S_IRUSR | S_IWUSR | kNeverAgedOut);
    return WriteWhole(fd, ToText(record_)) ? Status() : record_file_.Cannot("write");
  };
  TrackedCreate guard(record_file_, kUntilDeath);
  SHMWARDEN_TRY(CreateWhole(record_file_, place.files.record, S_IRUSR | S_IWUSR, fill, guard));
  return HoldInPlace(record_file_);
}

Status StagedCopy::Publish(const StagePlace& place) {
  OpenObject whole{{copy_.object.kind, place.path}, copy_.identity};
  SHMWARDEN_TRY(TrackedCreate(whole, kUntilDeath).GiveName([&] {
    return RenameToFreeName(AT_FDCWD, place.files.draft, place.path);
  }));
  ReportGone(std::exchange(copy_.object, whole.object), copy_.identity);
  return {};
}

Result<StagedCopy> StagedCopy::Make(const StagePlace& place, const std::string& source,
                                    const Survey& survey,
                                    const std::function<Status(const std::string&)>& fill) {
  StagedCopy made;
  const Status status = [&]() -> Status {
    SHMWARDEN_TRY(made.MakeDraft(place, survey.is_directory));
    made.record_ = {made.copy_.identity, survey.fingerprint, source, OwnStamp().host, BootId()};
    SHMWARDEN_TRY(made.WriteRecord(place));
    SHMWARDEN_TRY(fill(place.files.draft));
    return made.Publish(place);
  }();
  if (status.ok()) return made;
  made = {};
  (void)ClearDraft(place);
  return status.error();
}

// What a crash of the machine has left on a disk may lack its last writes.
bool StagedCopy::IsCopyOf(const Survey& survey) const {
  return record_.fingerprint == survey.fingerprint && record_.boot == BootId();
}

bool StagedCopy::IsSpared() const {
  if (IsKeptStagedCopy(copy_.object.name, copy_.identity)) return true;
  const Result<Standing> standing = AskStanding(copy_.object, copy_.identity);
  // A tracker that does not answer may know of a keep. If we can have none, there is none to know.
  if (!standing.ok()) return Session()->health().ok();
  if (*standing == Standing::kKept) (void)KeepStagedCopiesAround(copy_.object.name);
  return *standing == Standing::kKept || *standing == Standing::kHeldUp;
}

void StagedCopy::Register() const {
  if (IsSpared()) return;  // A register would end the keep.
  for (const OpenObject* held : {&copy_, &record_file_}) {
    (void)SendRegister({.object = held->object,
                        .identity = held->identity,
                        .terms = kUntilDeath.terms,
                        .or_attach = true});
  }
}

Status StagedCopy::Leave() {
  const bool is_spared = IsSpared();  // While we have our lock, no other tracker can be quicker.
  for (const int fd : descriptors()) UnlockFile(fd);
  if (LockFile(copy_.fd.get(), LockMode::kExclusive, kPatienceWithProbes) == LockOutcome::kBusy)
    return Error{SystemCode(EBUSY), "other jobs use it"};
  UnlockFile(copy_.fd.get());
  if (is_spared) {
    return Error{SystemCode(EEXIST),
                 fmt::format("{} is an older copy that is kept; remove it, or choose another place",
                             Quoted(copy_.object.name))};
  }
  SHMWARDEN_TRY(RemoveOncePossible(copy_));
  (void)RemoveTracked(record_file_.object, record_file_.identity);
  return {};
}

}  // namespace shmwarden
