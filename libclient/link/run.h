// The `shmwarden run` that this process is under, as its environment describes it, and what that
// run's flags make of the objects that the program itself registers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/changes.h"
#include "schema/rule.h"

namespace shmwarden {

class Run {
 public:
  // common/sys/settings.h has the variables.
  struct Variables {
    std::string_view file;
    std::string_view rules;
    std::string_view files_of_release_01;  // Only if that release has started the run.
  };

  // These two need no session. The first run that either finds stands.
  static const Run& OfThisProcess();
  // With the variables as they were before the program could change them.
  static const Run& From(const Variables& variables);

  // 0 if there is none.
  JobId id() const { return id_; }
  const std::string& file() const { return file_; }
  const std::vector<Rule>& rules() const { return rules_; }
  // Whether the user has asked for anything to be reclaimed beyond the catalogue.
  bool Reclaims() const;
  // Whether --fail-on-leak counts what is only seen.
  bool CountsSeen() const;

  // False if Amend would change no register.
  bool AmendsClaims() const { return amends_claims_; }
  // Whether --keep names what is about to be registered on those terms, or something in it.
  bool Keeps(const ObjectName& object, const Terms& terms) const;
  // Applies --keep, --reclaim and --fail-on-leak. Nothing if the change stands as it is.
  std::optional<Change> Amend(const Change& change) const;

 private:
  explicit Run(const Variables& variables);
  Fate FateByFlags(const ObjectName& object) const;
  bool HoldsKept(const ObjectName& object) const;
  op::Register AmendClaim(op::Register claim) const;

  std::string file_;
  JobId id_;
  std::vector<Rule> rules_;
  bool checks_leaks_;
  bool amends_claims_;
};

}  // namespace shmwarden
