#include "libclient/seen/witness.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "common/base/text.h"
#include "common/kinds/sysv_kind.h"
#include "libclient/link/session.h"
#include "libclient/seen/claims.h"
#include "libclient/seen/left_data.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

std::atomic<bool (*)()> open_python_job = nullptr;

bool IsSysv(const Place& place) { return OpsOf(place.object.kind).traits.can_be_nameless; }

// A System V object with no key gets its name here.
Identity IdentifyResult(Place& place, const Witness::Creation& creation, int result) {
  if (creation.gives_descriptor)
    return IdentifyAt(result, "", place.has_path() ? Identity::Scheme{} : Identity::Scheme::kInode)
        .identity;
  if (!IsSysv(place)) return place.Identify().identity;
  const Identity identity = OpsOf(place.object.kind).Identify(SysvIdName(result)).identity;
  if (identity.known()) place.object.name = SysvKind::NameFor(identity);
  return identity;
}

// An intent can tell only these from a stranger's. To look at a queue would also cancel the
// program's own request to be notified of its messages.
bool CanBeIntended(const Place& place) {
  return place.type == type::kFile || place.type == type::kDir || IsSysv(place);
}

bool IsNameless(const Place& place) { return IsSysv(place) && place.object.name == SysvIdName(0); }

// The tracker gives us a lock whose maker has died. If the program can open it as it is, the name
// is never free, which a waiter would take for the end of that maker's work.
bool TakeOver(const Place& place, bool can_reopen) {
  const Identity identity = place.Identify().identity;
  const Result<Reply> reply = Session()->Ask({op::Settle{.object = place.object, .or_take = true}});
  if (!reply.ok() || !reply->taken) return false;
  if (can_reopen && place.type == type::kFile && Open(place.name, O_RDWR | O_TRUNC | O_NOFOLLOW))
    return true;
  (void)RemoveTracked(place.object, identity);
  return false;
}

}  // namespace

void SetPythonJobOpener(bool (*open)()) { open_python_job = open; }

std::vector<MadeList> Witness::ListsAbove(const Place& place) const {
  std::vector<MadeList> lists;
  if (!place.has_path() || !run_.Reclaims()) return lists;
  for (std::string above = ParentOf(place.name); above != "/"; above = ParentOf(above)) {
    if (ParentOf(above) != kShmDirectory && !ReclaimsDirectory(run_, above)) continue;
    MadeList list(ParentOf(run_.file()), above, run_.id());
    if (list) lists.push_back(std::move(list));
  }
  return lists;
}

Verdict Witness::JudgeNew(const Place& place, Making making) const {
  Verdict verdict = Judge(run_, place, making);
  // A link such as "latest" is made anew for each checkpoint.
  if (place.type == type::kLink && HasKeptName(place)) verdict.fate = Fate::kKept;
  const bool needs_notes = place.has_path() && verdict.rule && verdict.fate != Fate::kKept &&
                           making.way != Making::kByName;
  if (needs_notes && !MayClaim(run_, place, verdict)) verdict.fate = Fate::kSpared;
  const bool is_left_data =
      verdict.fate == Fate::kLeft && place.has_path() && making.way != Making::kByName;
  if (is_left_data && MayHoldOlderData(run_, place, making)) verdict.fate = Fate::kSpared;
  return verdict;
}

// Even one that is to stay has a list, since it can be renamed to what a rule reclaims.
bool Witness::IsListed(const Place& place, const Verdict& verdict) const {
  const bool may_go = verdict.Removes() ? verdict.rule.has_value() : verdict.fate == Fate::kLeft;
  return place.type == type::kDir && may_go && run_.Reclaims();
}

Claim Witness::ClaimFor(const Place& place, const Verdict& verdict) const {
  const bool is_native = verdict.rule == Rule::kNative || verdict.rule == Rule::kFiles;
  if (is_native && verdict.Removes() && (place.type == type::kFile || !place.has_path())) {
    const Session client;
    const bool is_habit = verdict.entry != nullptr && verdict.entry->is_habit;
    if (client->Start().ok() && client->job() == run_.id() && !is_habit)
      return {{.lifetime = lifetime_, .seen = true}};
  }
  Fate fate = verdict.fate;
  if (fate == Fate::kWithJob || fate == Fate::kWithRunOrKill) {
    const auto open = open_python_job.load();
    if (open == nullptr || !open() || Session()->job() == run_.id()) fate = Fate::kWithRun;
  }
  const CatalogueEntry entry = verdict.entry != nullptr ? *verdict.entry : CatalogueEntry();
  const Ruling ruling{.fate = fate,
                      .is_tensor = entry.is_tensor,
                      .is_listed = IsListed(place, verdict),
                      .is_excused = entry.is_habit || fate == Fate::kSpared || !run_.CountsSeen(),
                      .is_saved = verdict.is_saved};
  return {.terms = {.lifetime = Lifetime::kJob, .seen = true, .ruling = ruling},
          .run = fate == Fate::kWithJob ? 0 : run_.id()};
}

void Witness::StartList(const Place& place, const Verdict& verdict,
                        const Identity& identity) const {
  if (!IsListed(place, verdict)) return;
  const Result<OwnedDir> jobs = Session()->place().OpenChild(state_file::kJobs);
  if (jobs.ok()) MadeList::Start(*jobs, identity, run_.id());
}

void Witness::Record(const Place& place, const Verdict& verdict, const Identity& identity) const {
  if (verdict.fate == Fate::kKept && place.type == type::kLink) KeepTargetOf(run_, place);
  // Further down, one that is kept needs a record only where no list would hold back its directory.
  const bool is_needless = verdict.fate == Fate::kKept && !place.IsAlwaysSeen() &&
                           !IsInUnlistedDirectory(run_, place) && !IsInRegisteredDirectory(place);
  if (verdict.fate == Fate::kNone || is_needless || !identity.known()) return;
  const Claim claim = ClaimFor(place, verdict);
  const Session client;
  client.all().FollowUser();
  (void)client->Send(op::Register{.object = place.object,
                                  .identity = identity,
                                  .terms = claim.terms,
                                  .made = true,
                                  .run = claim.run});
}

bool Witness::Make(Place& place, const Verdict& verdict, const Creation& creation, const Call& call,
                   Identity& identity) const {
  const Opening opening =
      creation.making.is_exclusive ? Opening::kCreate : Opening::kCreateOrAttach;
  const auto make = [&] {
    const int result = call();
    if (result >= 0) identity = IdentifyResult(place, creation, result);
    return result >= 0;
  };
  if (verdict.Removes() && CanBeIntended(place)) {
    const Claim claim = ClaimFor(place, verdict);
    OpenObject opened{place.object};
    TrackedCreate create(opened, claim, opening);
    const auto step = [&] {
      const bool is_made = make();
      opened.object = place.object;
      opened.identity = identity;
      return is_made;
    };
    return (IsNameless(place) ? create.MakeNameless(step) : create.MakeInPlace(step)).ok();
  }
  const auto clears_name = [&] {
    return verdict.Removes() && (errno == EEXIST || errno == EADDRINUSE) &&
           Settle({place.object, opening == Opening::kCreateOrAttach});
  };
  if (!make() && !(clears_name() && make())) return false;
  Record(place, verdict, identity);
  return true;
}

Witness::Outcome Witness::Create(Place place, const Creation& creation, const Call& call) const {
  if (place.has_path() && place.Identify().presence != Lookup::kGone) {
    const Verdict verdict = Judge(run_, place, creation.making);
    if (verdict.fate == Fate::kAtNextCreate && TakeOver(place, creation.can_reopen))
      return Outcome::kReadyToOpen;
    // What has the name may be an earlier run's, and due.
    if (verdict.Removes()) Settle({place.object, !creation.making.is_exclusive});
    if (place.Identify().presence != Lookup::kGone) return Outcome::kAsCalled;
  }
  const Verdict verdict = JudgeNew(place, creation.making);
  // sem_open would leave a temporary file behind if it were killed.
  if (verdict.Removes() && creation.semaphore) {
    OpenObject opened{place.object};
    const Claim claim = ClaimFor(place, verdict);
    const bool is_made = OpenTracked(opened, Opening::kCreate, *creation.semaphore, claim).ok();
    return is_made ? Outcome::kReadyToOpen : Outcome::kAsCalled;
  }
  const auto lists = verdict.fate != Fate::kKept ? ListsAbove(place) : std::vector<MadeList>();
  if (verdict.fate == Fate::kNone && lists.empty()) return Outcome::kAsCalled;
  for (const MadeList& list : lists) list.AddIntent(place.name);
  if (Identity identity; Make(place, verdict, creation, call, identity)) {
    for (const MadeList& list : lists) list.AddMade(identity);
    StartList(place, verdict, identity);
  }
  return Outcome::kAsCalled;
}

void Witness::NoteCreated(Place place, const Creation& creation, int result) const {
  const Identity identity = IdentifyResult(place, creation, result);
  const Verdict verdict = JudgeNew(place, creation.making);
  if (verdict.fate != Fate::kKept) {
    for (const MadeList& list : ListsAbove(place)) list.AddMade(identity);
  }
  Record(place, verdict, identity);
  StartList(place, verdict, identity);
}

void Witness::NoteAttached(Place place, const Creation& creation, int result) const {
  if (!place.IsAlwaysSeen() && Judge(run_, place).fate == Fate::kNone) return;
  const Identity identity = IdentifyResult(place, creation, result);
  if (identity.known()) (void)Session().all().SendToAll(op::Attach{place.object, identity});
}

void Witness::NoteGoing(const Place& place, bool is_removal) const {
  if (!run_.Reclaims()) return;
  NoteNameGoing(run_, place, Judge(run_, place), is_removal);
  const auto facts = StatAt(AT_FDCWD, place.name.c_str());
  if (!facts || !S_ISREG(facts->stx_mode) || facts->stx_size == 0) return;
  for (const MadeList& list : ListsAbove(place)) list.AddTaken(place.Identify().identity);
}

void Witness::NoteRemoval(const Place& place) const {
  NoteGoing(place, true);
  if (place.type != type::kDir || !IsListed(place, Judge(run_, place)) || !List(place.name).empty())
    return;
  const Result<OwnedDir> jobs = Session()->place().OpenChild(state_file::kJobs);
  if (jobs.ok()) jobs->RemoveFile(MadeListNameOf(place.Identify().identity));
}

bool Witness::IsOurs(const Place& place) const {
  // Then nothing is removed on the strength of the answer, so it is not worth a wait, unless
  // only the tracker's record can give it.
  if (!run_.Reclaims() && !NeedsRecordForMaker(place))
    return MakerByBirth(run_, place) == Maker::kOurRun;
  if (Judge(run_, place).fate != Fate::kNone) return MakerOnRecord(run_, place) == Maker::kOurRun;
  const std::vector<MadeList> lists = ListsAbove(place);
  if (lists.empty()) return !place.IsInShm() && MakerByBirth(run_, place) == Maker::kOurRun;
  // If something in the directory has been kept, that may be this.
  const auto directory = Place::OfPath(run_, AT_FDCWD, lists.front().directory().c_str());
  return directory && MakerOnRecord(run_, *directory) == Maker::kOurRun &&
         lists.front().HasMade(place.Identify().identity);
}

void Witness::Move(const std::optional<Place>& from, const Identity& identity, const Place& to,
                   bool is_rename, const Call& call) const {
  if (from && is_rename) NoteGoing(*from, false);
  const std::optional<Place> replaced =
      is_rename ? Place::OfPath(run_, AT_FDCWD, to.name.c_str()) : std::nullopt;
  Verdict verdict = JudgeNew(to, {Making::kRenameOrLink, !is_rename});
  if (from && to.type == type::kDir && WouldHoldKept(run_, from->name, to.name))
    verdict.fate = Fate::kKept;
  GuardWhatMoves(run_, from, to, is_rename, verdict);
  const std::vector<MadeList> lists = ListsAbove(to);
  if (verdict.fate == Fate::kNone && lists.empty()) return;
  if (!is_rename && verdict.fate == Fate::kAtNextCreate && Exists(to.name)) TakeOver(to, false);
  if (replaced && verdict.fate != Fate::kNone && verdict.fate != Fate::kKept && run_.Reclaims() &&
      MakerOnRecord(run_, *replaced) == Maker::kStranger) {
    verdict.fate = Fate::kSpared;
  }
  for (const MadeList& list : lists) {
    if (replaced) list.AddTaken(replaced->Identify().identity);
    if (verdict.fate == Fate::kKept) list.Spoil();
  }
  // A move within a listed directory changes nothing in its list.
  const bool stays_inside = from && verdict.fate == Fate::kNone && !lists.empty() &&
                            IsAtOrAbove(lists.front().directory(), from->name);
  if (stays_inside) return;
  // A new name for a stranger's file does not make it ours, and nor does the copy with which `mv`
  // takes it to another file system. What comes from disk can be young and yet hold the user's
  // data, as after `sed -i`.
  const bool comes_from_disk = from && is_rename && to.IsInShm() && !from->IsInShm() &&
                               Judge(run_, *from).fate == Fate::kNone;
  if (from && verdict.fate != Fate::kKept && (comes_from_disk || !IsOurs(*from))) {
    if (!is_rename || !run_.Reclaims() || call() >= 0 || errno != EXDEV) return;
    NoteNameTaken(run_, to);
    // The copy will go into the file that is there, so no create will be seen.
    if (replaced && verdict.Removes()) Keep(*replaced);
    for (const MadeList& list : lists) list.Spoil();
    return;
  }
  for (const MadeList& list : lists) list.AddMade(identity);
  if (!verdict.Removes()) {
    if (call() >= 0) Record(to, verdict, identity);
    return;
  }
  OpenObject moved{to.object, identity};
  const Claim claim = ClaimFor(to, verdict);
  (void)TrackedCreate(moved, claim).GiveName([&] { return call() >= 0; });
}

}  // namespace shmwarden
