// Real objects in a directory of the test's own.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "tests/unit/checks.h"
#include "tests/unit/scratch.h"

namespace shmwarden {

// An object as a register records it.
struct Registered {
  Registered(Kind kind, const std::string& name, Identity::Scheme scheme = Identity::Scheme::kNone)
      : kind(kind), name(name), identity(Must(OpsOf(kind).Inspect(name, scheme)).identity) {}

  // Only the quick part.
  Removal StartRemoval() const {
    ParentCache parents;
    return OpsOf(kind).Remove({kind, name, identity}, parents);
  }
  Removal Remove() const {
    Removal removal = StartRemoval();
    if (removal.rest && !std::exchange(removal.rest, nullptr)().ok())
      removal.outcome = Removal::kRefused;
    return removal;
  }

  Kind kind;
  std::string name;
  Identity identity;
};

class RemoverFixture : public testing::Test {
 protected:
  void Rename(const std::string& from, const std::string& to) {
    ASSERT_EQ(rename(scratch_.Path(from).c_str(), scratch_.Path(to).c_str()), 0);
  }
  void Link(const std::string& link, const std::string& target) {
    ASSERT_EQ(symlink(scratch_.Path(target).c_str(), scratch_.Path(link).c_str()), 0);
  }
  // Of a link, not of its target.
  bool Has(const std::string& relative) {
    return StatAt(AT_FDCWD, scratch_.Path(relative).c_str()).has_value();
  }

  Scratch scratch_;
};

}  // namespace shmwarden
