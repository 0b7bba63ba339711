// Hands Python the numbers of the C interface and the hooks, so that it has no copy to go stale.
#include <string>

#include "common/base/text.h"
#include "libclient/abi/boundary.h"
#include "libclient/abi/hooks.h"

using namespace shmwarden;

namespace {

std::string ListNumbers() {
  std::string lines;
  const auto add = [&](std::string_view group, std::string_view name, auto number) {
    lines += Concat(group, ' ', name, ' ', static_cast<int>(number), '\n');
  };
  for (const Kind kind : AllKinds()) add("kind", NameOf(kind), kind);
  for (const Lifetime lifetime : {Lifetime::kCreator, Lifetime::kJob, Lifetime::kLastUser}) {
    add("lifetime", NameOf(lifetime), lifetime);
  }
  // None is dropped, since an earlier release's package can meet this library in an upgrade.
  const std::pair<std::string_view, int> constants[]{
      {"CREATE", SHMWARDEN_CREATE},
      {"ATTACH", SHMWARDEN_ATTACH},
      {"CREATE_OR_ATTACH", SHMWARDEN_CREATE_OR_ATTACH},
      {"REGISTER", kHookRegister},
      {"UNREGISTER", kHookUnregister},
      {"FORGET", kHookForget},
      {"SHARE", kHookShare},
      {"COUNT_DOWN", kHookCountDown},
      {"FOLLOWS_FORK", kHookFollowsFork},
      {"ENDS_AT_EXEC", kHookEndsAtExec},
      {"COUNTED", kHookCounted},
      {"EXPECTED", kHookExpected},
      {"OR_ATTACH", kHookOrAttach},
      {"HOLD_ONLY", kHookHoldOnly},
      {"AS_ATTACHER", kHookAsAttacher},
      {"LIFETIME_SHIFT", kHookLifetimeShift},
      {"IDENTITY_BYTES", kHookIdentityBytes},
  };
  for (const auto& [name, number] : constants) add("constant", name, number);
  return lines;
}

}  // namespace

const char* shmwarden_hook_numbers() {
  const char* lines = nullptr;
  Exported([&] {
    static const auto* const kLines = new std::string(ListNumbers());
    lines = kLines->c_str();
    return Status();
  });
  return lines;
}
