#include "libclient/link/run.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/settings.h"
#include "common/sys/shm_directory.h"
#include "schema/bounds.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

// Never freed, since any thread may be reading it.
std::atomic<const Run*> this_run = nullptr;
std::atomic<bool> has_reported = false;

// Release 0.1 passes no rules, and has a run only under --native.
std::vector<Rule> RulesOfRelease01(std::string_view files) {
  std::vector<Rule> rules;
  for (const std::string_view glob : Split(files, '\n')) {
    if (!glob.empty()) rules.push_back({Rule::kFiles, Fate::kWithRun, "", std::string(glob)});
  }
  rules.push_back({Rule::kNative, Fate::kWithRun});
  return rules;
}

}  // namespace

Run::Run(const Variables& variables)
    : file_(variables.file),
      id_(AddressOfJobFile(file_).value_or(JobFileAddress()).job),
      rules_(variables.files_of_release_01.data() != nullptr
                 ? RulesOfRelease01(variables.files_of_release_01)
                 : DecodeRules(variables.rules)),
      checks_leaks_(settings::kRun.IsSet()),
      amends_claims_(checks_leaks_ || std::ranges::any_of(rules_, &Rule::IsFlagToKeep)) {}

const Run& Run::OfThisProcess() {
  if (const Run* known = this_run.load(std::memory_order_acquire)) return *known;
  return From({settings::kRunFile.Get(), settings::kRules.Get()});
}

const Run& Run::From(const Variables& variables) {
  const Run* known = this_run.load();
  if (known != nullptr && (known->id_ != 0 || variables.file.empty())) return *known;
  std::unique_ptr<const Run> run(new Run(variables));
  return this_run.compare_exchange_strong(known, run.get()) ? *run.release() : *known;
}

bool Run::Reclaims() const {
  return std::ranges::any_of(rules_, [](const Rule& rule) {
    return rule.source != Rule::kTmpdir && (Goes(rule.fate) || rule.fate == Fate::kAtNextCreate);
  });
}

bool Run::CountsSeen() const { return std::ranges::any_of(rules_, &Rule::IsFlagToReclaim); }

Fate Run::FateByFlags(const ObjectName& object) const {
  const auto path = rules_.empty() ? std::nullopt : OpsOf(object.kind).PathOf(object.name);
  if (!path) return Fate::kNone;
  const std::string name = SpellThroughShm(*path);
  for (const Rule& rule : rules_) {
    const std::string_view its_type = object.kind == Kind::kDir ? type::kDir : type::kFile;
    if (rule.source == Rule::kFlag && rule.Covers(its_type, name)) return rule.fate;
  }
  return Fate::kNone;
}

// A pool that counts its files waits for them to go.
bool Run::Keeps(const ObjectName& object, const Terms& terms) const {
  return amends_claims_ && !terms.seen && !terms.counted &&
         (FateByFlags(object) == Fate::kKept || HoldsKept(object));
}

bool Run::HoldsKept(const ObjectName& object) const {
  if (!OpsOf(object.kind).traits.has_contents || std::ranges::none_of(rules_, &Rule::IsFlagToKeep))
    return false;
  return std::ranges::any_of(List(object.name), [&](const std::string& leaf) {
    const std::string path = PathIn(object.name, leaf);
    const auto facts = StatAt(AT_FDCWD, path.c_str());
    const ObjectName inner{facts && S_ISDIR(facts->stx_mode) ? Kind::kDir : Kind::kFile, path};
    return FateByFlags(inner) == Fate::kKept || HoldsKept(inner);
  });
}

op::Register Run::AmendClaim(op::Register claim) const {
  if (Keeps(claim.object, claim.terms) && !claim.expected) claim.terms.ruling = {Fate::kKept};
  if (!checks_leaks_) return claim;
  if (!claim.terms.seen && !has_reported.exchange(true)) unlink(settings::kBlindMark.Get());
  if (const std::string_view test = settings::kPytestTest.Get(); !test.empty()) {
    const std::string origin = Concat(test, claim.origin.empty() ? "" : ", ", claim.origin);
    claim.origin = Prefix(origin, limits::kOriginBytes);
  }
  return claim;
}

std::optional<Change> Run::Amend(const Change& change) const {
  if (const auto* claim = std::get_if<op::Register>(&change))
    return amends_claims_ ? std::optional<Change>(AmendClaim(*claim)) : std::nullopt;
  const auto* done = std::get_if<op::Unregister>(&change);
  // Under a run an opt-out stays on record, so that its maker is known.
  const bool opts_out = id_ != 0 && std::holds_alternative<op::Forget>(change);
  if (done == nullptr && !opts_out) return std::nullopt;
  const ObjectName& object = *ObjectOf(change);
  const Fate fate = FateByFlags(object);
  const bool is_reclaimed = Goes(fate);
  if (!is_reclaimed && !opts_out) return std::nullopt;
  return op::Unregister{object, opts_out ? Identity() : done->identity, is_reclaimed ? id_ : 0};
}

}  // namespace shmwarden
