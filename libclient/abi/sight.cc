#include "libclient/abi/sight.h"

#include "common/kinds/sysv_kind.h"
#include "libclient/abi/boundary.h"
#include "libclient/seen/witness.h"

using namespace shmwarden;

namespace {

std::optional<Place> PlaceOf(const Run& run, const HookSight& sight) {
  if (sight.kind == 0)
    return Place::OfPath(run, sight.directory, sight.name, TypeOfMode(sight.type));
  const Result<Kind> kind = KindArgument(sight.kind);
  if (!kind.ok()) return std::nullopt;
  if (sight.name != nullptr) return Place::OfObject({*kind, sight.name});
  return Place::OfObject(
      {*kind, sight.key == IPC_PRIVATE ? SysvIdName(0) : SysvKeyName(sight.key)});
}

Witness::Creation CreationOf(const HookSight& sight) {
  const auto has = [&](HookSight::Flag flag) { return (sight.flags & flag) != 0; };
  const Making::Way way = sight.kind != 0              ? Making::kByName
                          : has(HookSight::kTemporary) ? Making::kTemporary
                                                       : Making::kOpen;
  Witness::Creation creation{{way, has(HookSight::kExclusive)},
                             has(HookSight::kGivesDescriptor),
                             has(HookSight::kCanReopen)};
  if (sight.kind == SHMWARDEN_SEM) creation.semaphore = {sight.value, sight.mode};
  return creation;
}

void SeeMove(const Run& run, const Witness& witness, const HookSight& sight,
             const Witness::Call& call) {
  // A nameless file is linked through /proc or by its descriptor, and only its maker has it.
  const std::string_view given = sight.from;
  const bool by_descriptor = given.empty() || given.starts_with("/proc/self/fd/");
  const Fd opened = by_descriptor && !given.empty() ? Open(sight.from, O_PATH) : Fd();
  const int file = opened ? opened.get() : sight.from_directory;
  const auto facts = StatAt(file, by_descriptor ? "" : sight.from);
  if (!facts || (by_descriptor && facts->stx_nlink != 0)) return;
  const std::string_view type = TypeOfMode(facts->stx_mode & S_IFMT);
  const auto from = by_descriptor ? std::nullopt : Place::OfPath(run, file, sight.from);
  const auto to = Place::OfPath(run, sight.directory, sight.name, type);
  const Identity identity = IdentifyAt(file, by_descriptor ? "" : sight.from).identity;
  if (to && !type.empty() && identity.known() && (from || by_descriptor))
    witness.Move(from, identity, *to, sight.deed == HookSight::kRename, call);
}

int See(const HookSight& sight) {
  const Run& run = Run::From(
      {sight.run_file, sight.rules, sight.files != nullptr ? sight.files : std::string_view()});
  if (run.id() == 0) return 0;
  const Witness witness(run, static_cast<Lifetime>(sight.lifetime));
  const Witness::Call call = [&] { return sight.call(sight.context); };
  if (sight.deed == HookSight::kRename || sight.deed == HookSight::kLink) {
    SeeMove(run, witness, sight, call);
    return 0;
  }
  const std::optional<Place> place = PlaceOf(run, sight);
  if (!place) return 0;
  if (sight.deed == HookSight::kCreated)
    witness.NoteCreated(*place, CreationOf(sight), sight.result);
  if (sight.deed == HookSight::kAttached)
    witness.NoteAttached(*place, CreationOf(sight), sight.result);
  if (sight.deed == HookSight::kRemove) witness.NoteRemoval(*place);
  const bool is_ready =
      sight.deed == HookSight::kCreate &&
      witness.Create(*place, CreationOf(sight), call) == Witness::Outcome::kReadyToOpen;
  return is_ready ? kHookReadyToOpen : 0;
}

}  // namespace

int shmwarden_hook_see(const HookSight* sight) {
  return Exported([&]() -> Result<int> { return See(*sight); });
}
