// What a client can say that changes ownership, in its journal or on the socket. There is one
// struct for each thing that it can mean. `kName` is its op on the socket, which some of them
// share.
//
// An identity that is not known stands for whatever has the name when the tracker looks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "common/base/overloaded.h"
#include "schema/model.h"

namespace shmwarden {

// What a run's rules have said of an object. One that only `--native` claims has no ruling, unless
// it is a directory or a special file.
struct Ruling {
  Fate fate = Fate::kNone;
  bool is_tensor = false;   // It gets the time that PyTorch's own manager would give it.
  bool is_listed = false;   // A directory that goes only if all in it is on its MadeList.
  bool is_excused = false;  // --fail-on-leak does not count it.
  bool is_saved = false;    // Though it is left, `clean` takes it only with a glob.

  explicit operator bool() const { return fate != Fate::kNone; }
  bool operator==(const Ruling&) const = default;
};

// How an object is owned.
struct Terms {
  Lifetime lifetime = Lifetime::kDefault;
  bool follows_fork = false;  // A later share gives it to the job.
  bool ends_at_exec = false;  // The owner's exec counts as its death.
  bool counted = false;       // Each register counts up, and a count down to zero removes it.
  bool seen = false;          // Its program never asked for this: we only saw it being made.
  Ruling ruling;              // Only a register has one.

  bool operator==(const Terms&) const = default;
};

namespace op {

// Says who the sender is, and which job it belongs to.
struct Join {
  static constexpr std::string_view kName = "join";
  std::string command;
  JobId job = 0;              // 0 if it has none yet.
  uint64_t image = 0;         // Differs after each exec.
  uint64_t run = 0;           // Marks everything under one `shmwarden run`.
  bool whole_tree = false;    // The job is a whole process tree.
  bool kill_orphans = false;  // End the job's workers when its main process has gone.
  Placement placement;
  bool operator==(const Join&) const = default;
};

// A create is about to be tried. The register of what it made, or CancelIntent, ends the intent.
struct Intend {
  static constexpr std::string_view kName = "intend";
  ObjectName object;
  Identity identity;  // Known if the object exists already, and only lacks its name.
  Terms terms;
  SystemTime not_before;  // The earliest that the object can be born.
  std::string origin;
  bool operator==(const Intend&) const = default;
};

// The create came to nothing.
struct CancelIntent {
  static constexpr std::string_view kName = Intend::kName;
  bool operator==(const CancelIntent&) const = default;
};

// The sender claims the object as its own.
struct Register {
  static constexpr std::string_view kName = "register";
  ObjectName object;
  Identity identity;
  Terms terms;
  bool made = false;       // The sender itself created it, which outranks any claim.
  bool or_attach = false;  // A claim that would be refused counts as an attach.
  bool expected = false;   // The file or directory need not exist yet.
  SystemTime not_before;   // The earliest that an expected object can be born.
  std::string origin;      // The line of code that made it.
  JobId run = 0;           // With a ruling: the run that it belongs to, if not the sender's job.
  bool operator==(const Register&) const = default;
};

// The sender only uses the object.
struct Attach {
  static constexpr std::string_view kName = Register::kName;
  ObjectName object;
  Identity identity;
  std::string origin;
  bool operator==(const Attach&) const = default;
};

// The sender becomes the owner, whoever was.
struct Adopt {
  static constexpr std::string_view kName = "adopt";
  ObjectName object;
  Identity identity;
  Terms terms;
  std::string origin;
  bool operator==(const Adopt&) const = default;
};

// The sender is done with the object. From its owner, this keeps it.
struct Unregister {
  static constexpr std::string_view kName = "unregister";
  ObjectName object;
  Identity identity;
  JobId reclaim_with = 0;  // What it would keep goes with this run instead, as --reclaim asks.
  bool operator==(const Unregister&) const = default;
};

// Gives back one attach, and never keeps the object. It also reports one that has been removed.
struct Detach {
  static constexpr std::string_view kName = Unregister::kName;
  ObjectName object;
  Identity identity;
  // The sender has unlinked the name, after it last claimed anything. So what it owns under that
  // name has gone, and the tracker need not look. The socket does not carry this.
  bool removed = false;
  bool operator==(const Detach&) const = default;
};

// The owner takes its registration back, as if it had never been made.
struct Forget {
  static constexpr std::string_view kName = "forget";
  ObjectName object;
  bool operator==(const Forget&) const = default;
};

// A member of the object's job gives it to that job, if it follows forks.
struct Share {
  static constexpr std::string_view kName = "share";
  ObjectName object;
  bool operator==(const Share&) const = default;
};

// The same for all that the sender owns.
struct ShareAll {
  static constexpr std::string_view kName = Share::kName;
  // It is about to exit. A release that does not know this shares all the same.
  bool leaving = false;
  bool succeeded = false;  // Its exit status is 0.
  bool operator==(const ShareAll&) const = default;
};

// loky's maybe_unlink.
struct CountDown {
  static constexpr std::string_view kName = "count-down";
  ObjectName object;
  bool operator==(const CountDown&) const = default;
};

// The owner gives the object to another process. Only the tracker can say which process a pid
// stands for, so this is the one change that cannot go through a journal.
struct Transfer {
  static constexpr std::string_view kName = "transfer";
  ObjectName object;
  Identity identity;
  Lifetime lifetime = Lifetime::kDefault;
  int32_t to = 0;
  bool operator==(const Transfer&) const = default;
};

}  // namespace op

using Change =
    std::variant<op::Join, op::Intend, op::CancelIntent, op::Register, op::Attach, op::Adopt,
                 op::Unregister, op::Detach, op::Forget, op::Share, op::ShareAll, op::CountDown>;

// Keeps that very object, whoever owns it, and puts it on record if it is not.
inline op::Register OrderToKeep(ObjectName object, const Identity& identity) {
  return {std::move(object),
          identity,
          {.lifetime = Lifetime::kJob, .seen = true, .ruling = {Fate::kKept}}};
}

// Makes an object that no rule reclaims spared or saved. It changes no other, and makes no record.
inline op::Register OrderToGuard(ObjectName object, const Identity& identity, const Ruling& guard) {
  op::Register order = OrderToKeep(std::move(object), identity);
  order.terms.ruling = guard;
  return order;
}

inline bool IsOrderToGuard(const op::Register& claim) {
  return !claim.made && (claim.terms.ruling.fate == Fate::kSpared || claim.terms.ruling.is_saved);
}

inline Role RoleOf(const op::Register& claim) {
  return claim.terms.ruling ? Role::kRuled : Role::kCreator;
}

// The object that a change is about, or null. For a Change, or a variant of some of its types.
auto* ObjectOf(auto& change) {
  using Pointer = decltype(&std::get<op::Register>(change).object);
  return std::visit(
      [](auto& one) -> Pointer {
        if constexpr (requires { one.object; }) return &one.object;
        return nullptr;
      },
      change);
}

// Whether it is the register with which a create ends.
inline bool EndsIntent(const Change& change) {
  const auto* claim = std::get_if<op::Register>(&change);
  return claim != nullptr && claim->made;
}

// Whether a change does no harm if its name is taken for another file's: it has an identity to be
// checked, or it can only spare an object.
inline bool IsSafeUnderAnyName(const Change& change) {
  return std::visit(
      Overloaded{[](const op::Register& claim) { return claim.identity.known(); },
                 [](const op::Intend& intent) { return intent.identity.known(); },
                 [](const op::Adopt& adopt) { return adopt.identity.known(); },
                 [](const op::CountDown&) { return false; }, [](const auto&) { return true; }},
      change);
}

}  // namespace shmwarden
