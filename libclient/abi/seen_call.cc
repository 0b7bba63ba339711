#include "libclient/abi/seen_call.h"

#include "common/kinds/sysv_kind.h"
#include "libclient/abi/boundary.h"
#include "libclient/seen/witness.h"

using namespace shmwarden;

namespace {

std::optional<Place> PlaceOf(const Run& run, const SeenCall& seen) {
  if (seen.kind == 0) return Place::OfPath(run, seen.directory, seen.name, TypeOfMode(seen.type));
  const Result<Kind> kind = KindArgument(seen.kind);
  if (!kind.ok()) return std::nullopt;
  if (seen.name != nullptr) return Place::OfObject({*kind, seen.name});
  return Place::OfObject({*kind, seen.key == IPC_PRIVATE ? SysvIdName(0) : SysvKeyName(seen.key)});
}

Witness::Creation CreationOf(const SeenCall& seen) {
  const auto has = [&](SeenCall::Flag flag) { return (seen.flags & flag) != 0; };
  const Making::Way way = seen.kind != 0              ? Making::kByName
                          : has(SeenCall::kTemporary) ? Making::kTemporary
                                                      : Making::kOpen;
  Witness::Creation creation{
      {way, has(SeenCall::kExclusive)}, has(SeenCall::kGivesDescriptor), has(SeenCall::kCanReopen)};
  if (seen.kind == SHMWARDEN_SEM) creation.semaphore = {seen.value, seen.mode};
  return creation;
}

void SeeMove(const Run& run, const Witness& witness, const SeenCall& seen,
             const Witness::Call& call) {
  // A nameless file is linked through /proc or by its descriptor, and only its maker has it.
  const std::string_view given = seen.from;
  const bool by_descriptor = given.empty() || given.starts_with("/proc/self/fd/");
  const Fd opened = by_descriptor && !given.empty() ? Open(seen.from, O_PATH) : Fd();
  const int file = opened ? opened.get() : seen.from_directory;
  const auto facts = StatAt(file, by_descriptor ? "" : seen.from);
  if (!facts || (by_descriptor && facts->stx_nlink != 0)) return;
  const std::string_view type = TypeOfMode(facts->stx_mode & S_IFMT);
  const auto from = by_descriptor ? std::nullopt : Place::OfPath(run, file, seen.from);
  const auto to = Place::OfPath(run, seen.directory, seen.name, type);
  const Identity identity = IdentifyAt(file, by_descriptor ? "" : seen.from).identity;
  if (to && !type.empty() && identity.known() && (from || by_descriptor))
    witness.Move(from, identity, *to, seen.action == SeenCall::kRename, call);
}

int See(const SeenCall& seen) {
  const Run::Variables variables{seen.run_file, seen.rules,
                                 seen.files != nullptr ? seen.files : std::string_view()};
  const Run& run = Run::From(variables);
  if (run.id() == 0) return 0;
  const Witness witness(run, static_cast<Lifetime>(seen.lifetime));
  const Witness::Call call = [&] { return seen.call(seen.context); };
  if (seen.action == SeenCall::kRename || seen.action == SeenCall::kLink) {
    SeeMove(run, witness, seen, call);
    return 0;
  }
  const std::optional<Place> place = PlaceOf(run, seen);
  if (!place) return 0;
  if (seen.action == SeenCall::kCreated) witness.NoteCreated(*place, CreationOf(seen), seen.result);
  if (seen.action == SeenCall::kAttached)
    witness.NoteAttached(*place, CreationOf(seen), seen.result);
  if (seen.action == SeenCall::kRemove) witness.NoteRemoval(*place);
  const bool is_ready =
      seen.action == SeenCall::kCreate &&
      witness.Create(*place, CreationOf(seen), call) == Witness::Outcome::kReadyToOpen;
  return is_ready ? kHookReadyToOpen : 0;
}

}  // namespace

int shmwarden::SeeInThisCopy(const SeenCall* seen) {
  return Exported([&]() -> Result<int> { return See(*seen); });
}

int shmwarden_hook_see(const SeenCall* seen) { return SeeInThisCopy(seen); }
