#include "common/sys/state_dir.h"

#include <unistd.h>

#include <cstdint>
#include <set>

#include "common/base/clock.h"
#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "common/sys/scope_marks.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr size_t kPidPartLength = 12;
constexpr size_t kScopeLength = kPidPartLength + 1 + 8;
constexpr Duration kSweeperPatience = 400ms;
constexpr std::string_view kRootStart = "/.shmwarden-";
constexpr std::string_view kFallback = ".fallback-";

// Namespace numbers repeat from one container to the next, so pid 1's start time goes in too. The
// time namespace shifts every start time.
uint64_t HashOfPids() {
  return Hash(Concat(BootId(), ' ', NamespaceId("pid"), ' ', NamespaceId("time"), ' ',
                     ReadStat(1).value_or(ProcessStat{}).start));
}

std::string ScopeName(uint64_t pids, std::string_view objects) {
  return Concat(Hex(pids >> 16, kPidPartLength), '-', Hex(Hash(objects) >> 32, 8));
}

// Nothing if the scope is not there. Without birth times, the start lock dates it, since that is
// never read or written.
std::optional<SystemTime> FindStartOf(const std::string& scope) {
  const auto facts = [&](const char* leaf) {
    return StatAt(AT_FDCWD, Concat(scope, '/', leaf).c_str());
  };
  const auto journals = facts(state_file::kJournals);
  if (!journals) return std::nullopt;
  const auto lock = BirthOf(*journals) == SystemTime() ? facts(state_file::kStartLock) : journals;
  return FirstTraceOf(lock ? *lock : *journals);
}

// The choice must not change while programs run, or one of them would have two trackers.
bool ComesBefore(const std::string& private_scope, const std::string& shared_scope) {
  const auto own = FindStartOf(private_scope);
  const auto shared = own ? FindStartOf(shared_scope) : std::nullopt;
  return own &&
         (!shared || *own <= *shared || Exists(Concat(private_scope, '/', state_file::kChosen)));
}

bool IsScopeName(std::string_view name) {
  return name.size() == kScopeLength && name[kPidPartLength] == '-' &&
         name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

void MakeParents(const std::string& path) {
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
}

std::string DefaultRootStart() { return Concat(kShmDirectory, kRootStart); }

enum class Holder : uint8_t { kNobody, kUs, kAnotherUser };

Holder HolderOf(const std::string& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0) return Holder::kNobody;
  // Another user can also put a hard link to one of our files there.
  const bool is_planted = !S_ISDIR(facts.st_mode) && facts.st_nlink > 1;
  const bool is_ours = !is_planted && BelongsToUs(AT_FDCWD, path, facts);
  return is_ours ? Holder::kUs : Holder::kAnotherUser;
}

// It lists the parent, so no number of taken names can stop it.
std::string FindFallback(const std::string& usual_root, bool make_new) {
  const auto numbered = [&](uint64_t number) { return Concat(usual_root, kFallback, number); };
  if (HolderOf(numbered(1)) == Holder::kUs) return numbered(1);
  const std::string start = Concat(LeafOf(usual_root), kFallback);
  std::set<uint64_t> numbers;
  for (const std::string& leaf : List(ParentOf(usual_root))) {
    if (leaf.starts_with(start))
      numbers.insert(ParseNumber<uint64_t>(leaf.substr(start.size())).value_or(0));
  }
  for (const uint64_t number : numbers) {
    if (HolderOf(numbered(number)) == Holder::kUs) return numbered(number);
  }
  if (!make_new) return usual_root;
  uint64_t free = 1;
  while (numbers.contains(free)) ++free;
  return numbered(free);
}

bool IsScope(const std::string& path) {
  return IsScopeName(LeafOf(path)) && Exists(Concat(path, '/', state_file::kJournals));
}

}  // namespace

Result<StateDir> StateDir::Complete(OwnedDir scope, Fd lock) {
  Result<OwnedDir> journals = scope.MakeChild(state_file::kJournals);
  SHMWARDEN_TRY(journals);
  Result<OwnedDir> jobs = scope.MakeChild(state_file::kJobs);
  SHMWARDEN_TRY(jobs);
  return StateDir{std::move(scope), std::move(*journals), std::move(*jobs), std::move(lock)};
}

StatePlace::StatePlace(std::string usual_root, std::string scope_name)
    : usual_root_(std::move(usual_root)), scope_name_(std::move(scope_name)), user_(geteuid()) {
  const size_t suffix = usual_root_.rfind(kFallback);
  if (suffix != std::string::npos &&
      ParseNumber<uint64_t>(usual_root_.substr(suffix + kFallback.size()))) {
    usual_root_.resize(suffix);
  }
}

std::string StatePlace::UsualRoot() {
  const std::string chosen = settings::kDir.Get();
  if (chosen.empty()) return Concat(kShmDirectory, kRootStart, geteuid());
  // Without a final slash, which would make the check follow a link.
  return TidyPath(chosen.starts_with('/') ? chosen
                                          : Concat(RealPath(".").value_or(""), '/', chosen));
}

StatePlace StatePlace::OfThisProcess() {
  const uint64_t pids = HashOfPids();
  const uint64_t ipc = NamespaceId("ipc");
  const auto shm = StatAt(AT_FDCWD, Concat(kShmDirectory, "/.").c_str());
  const auto [device, inode] = shm ? InodeOf(*shm) : Inode();
  StatePlace place(UsualRoot(), ScopeName(pids, Concat(ipc, ' ', device, ' ', inode)));
  place.shared_name_ = place.scope_name_;
  place.private_name_ = ScopeName(pids, Concat(ipc, ' ', NamespaceId("mnt")));
  const std::string root = place.FindRoot();
  return ComesBefore(Concat(root, '/', place.private_name_), Concat(root, '/', place.shared_name_))
             ? place.Private()
             : place;
}

StatePlace StatePlace::Private() const {
  SHMWARDEN_CHECK(!private_name_.empty());
  StatePlace place = *this;
  place.scope_name_ = private_name_;
  return place;
}

std::optional<StatePlace> StatePlace::MoveTo(const StatePlace& other) const {
  if (other.scope_name_ != shared_name_ && other.scope_name_ != private_name_) return std::nullopt;
  StatePlace place = *this;
  place.usual_root_ = other.usual_root_;
  place.scope_name_ = other.scope_name_;
  return place;
}

StatePlace StatePlace::OfScope(const std::string& path) { return {ParentOf(path), LeafOf(path)}; }

bool StatePlace::IsOurUsers() const { return geteuid() == user_; }

// Where only its owner can make names, a root that is another user's is a mistake to be reported.
// And to a process that has changed its user, its own root only looks taken.
bool StatePlace::MayFallBack() const {
  if (!IsOurUsers()) return false;
  struct stat parent {};
  return usual_root_.starts_with(DefaultRootStart()) ||
         (stat(ParentOf(usual_root_).c_str(), &parent) == 0 &&
          (parent.st_mode & (S_IWGRP | S_IWOTH)) != 0);
}

std::string StatePlace::FindRoot() const {
  const Holder holder = HolderOf(usual_root_);
  if (holder == Holder::kUs || !MayFallBack()) return usual_root_;
  return FindFallback(usual_root_, holder == Holder::kAnotherUser);
}

Result<OwnedDir> StatePlace::OpenRoot() const {
  Result<OwnedDir> usual = OwnedDir::Open(usual_root_);
  return usual.ok() ? std::move(usual) : OwnedDir::Open(FindRoot());
}

Result<OwnedDir> StatePlace::OpenScope() const {
  const Result<OwnedDir> root = OpenRoot();
  SHMWARDEN_TRY(root);
  return root->OpenChild(scope_name_);
}

Result<OwnedDir> StatePlace::OpenChild(const char* leaf) const {
  const Result<OwnedDir> scope = OpenScope();
  SHMWARDEN_TRY(scope);
  return scope->OpenChild(leaf);
}

Result<StateDir> StatePlace::Enter() const {
  const SteadyTime deadline = SteadyNow() + kSweeperPatience;
  bool has_missed_root = false;
  // Each try can lose a race: with another user for the root, with a sweeper for the scope, or with
  // an `rm -r` for either.
  for (bool first = true; std::exchange(first, false) || SteadyNow() < deadline; Nap(1ms)) {
    if (!Exists(usual_root_)) MakeParents(usual_root_);
    const std::string root_path = FindRoot();
    Result<OwnedDir> scope = OwnedDir::Make(root_path);
    if (!scope.ok() && FindRoot() != root_path) continue;
    if (scope.Is(ENOENT) && !std::exchange(has_missed_root, true)) continue;
    SHMWARDEN_TRY(scope);
    scope = scope->MakeChild(scope_name_);
    if (scope.Is(ENOENT)) continue;
    SHMWARDEN_TRY(scope);
    Fd lock = scope->OpenFile(".", O_RDONLY | O_DIRECTORY);
    if (!lock && errno != ENOENT) return SystemError("cannot open the state directory");
    if (!lock || LockFile(lock.get(), LockMode::kShared) == LockOutcome::kBusy) continue;
    WriteOrigin(*scope);
    Result<StateDir> dir = StateDir::Complete(std::move(*scope), std::move(lock));
    if (!dir.Is(ENOENT)) return dir;
  }
  return Error{kTimedOut,
               Concat("another tracker is sweeping ", Quoted(usual_path()), "; try again")};
}

bool StatePlace::LeadsTo(const StateDir& dir) const {
  if (!dir.journals.IsAtItsPath() || !dir.jobs.IsAtItsPath()) return false;
  // Release 0.1 knows no fallback, and makes the usual root as soon as it can.
  return dir.scope.path() == usual_path() || HolderOf(usual_root_) != Holder::kUs;
}

void StatePlace::ForEachOtherScopeOfAnyMachine(const ScopeVisitor& visit) const {
  const Result<OwnedDir> root = OpenRoot();
  if (!root.ok()) return;
  for (const std::string& name : root->List()) {
    if (!IsScopeName(name) || name == scope_name_) continue;
    if (Result<OwnedDir> scope = root->OpenChild(name); scope.ok()) visit(*root, std::move(*scope));
  }
}

void StatePlace::ForEachOtherScope(const ScopeVisitor& visit) const {
  ForEachOtherScopeOfAnyMachine([&](const OwnedDir& root, OwnedDir scope) {
    if (OriginOf(scope) != Origin::kElsewhere) visit(root, std::move(scope));
  });
}

size_t StatePlace::CountScopesElsewhere() const {
  size_t count = 0;
  ForEachOtherScopeOfAnyMachine([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    count += OriginOf(scope) == Origin::kElsewhere ? 1 : 0;
  });
  return count;
}

std::string_view StatePlace::pid_part() const {
  return std::string_view(scope_name_).substr(0, kPidPartLength);
}

bool StatePlace::SharesPidsWith(const OwnedDir& other) const {
  return LeafOf(other.path()).starts_with(pid_part());
}

bool StatePlace::IsOrHoldsState(const std::string& path) const {
  // By its shape, which also finds the state under another SHMWARDEN_DIR or through another mount.
  for (std::string inner = path; inner != "/"; inner = ParentOf(inner)) {
    if (IsScope(inner)) return true;
  }
  // Only a directory can be or hold a root. A root may hold files of `pick`, which are no state.
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (!facts || !S_ISDIR(facts->stx_mode)) return false;
  if (path.starts_with(DefaultRootStart())) return true;
  for (std::string outer = RealPath(FindRoot()).value_or("/"); outer != "/";
       outer = ParentOf(outer)) {
    if (IsSameInode(facts, StatAt(AT_FDCWD, outer.c_str()))) return true;
  }
  return false;
}

}  // namespace shmwarden
