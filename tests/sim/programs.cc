#include "tests/sim/programs.h"

#include <algorithm>

namespace shmwarden::sim {
namespace {

// Few, so that pids are reused all the time.
constexpr int32_t kMainPids = 4;
constexpr size_t kMostClients = 7;

}  // namespace

void Programs::Step() {
  if (world_.clients.empty() || chance_.OneIn(30)) return Start();
  const ProcessKey client = chance_.AnyOf(world_.clients).first;
  const Place place = chance_.Below(CountPlaces());
  if (socket_.Involves(client) || socket_.Involves(place)) return;
  if (chance_.OneIn(5)) {
    EndOrFork(client);
  } else if (world_.objects.contains(place) && chance_.OneIn(5)) {
    ActAsStranger(place);
  } else if (world_.objects.contains(place)) {
    Use(client, place);
  } else {
    Create(client, place);
    // What matters most is often what a program does straight after a create.
    if (world_.clients.contains(client) && chance_.OneIn(6)) Use(client, place);
  }
  world_.NoteWhatIsDue();
}

void Programs::Start() {
  const ProcessKey key{static_cast<int32_t>(1 + chance_.Below(kMainPids)), ++serial_};
  if (std::ranges::any_of(world_.clients,
                          [&](const auto& client) { return client.first.pid == key.pid; }))
    return;
  world_.clients[key] = {MakeJobId(key.pid, serial_), serial_};
  Join(key);
}

void Programs::Join(const ProcessKey& client) {
  const Client& facts = world_.clients.at(client);
  if (facts.has_shim) records_.Journal(client, op::Join{.job = facts.job, .image = facts.image});
}

// A death, an exec or a fork.
void Programs::EndOrFork(const ProcessKey& client) {
  const Client parent = world_.clients.at(client);
  ++serial_;
  if (chance_.OneIn(3) || world_.clients.size() >= kMostClients) return world_.Kill(client);
  // Until a request is answered, the model cannot say whether it came before an exec or a share.
  if (std::ranges::any_of(world_.objects, [&](const auto& one) {
        return one.second.owner == client && socket_.Involves(one.first);
      }))
    return;
  // A line that is yet to be read cannot be placed before an exec that takes its object to another
  // job.
  if (chance_.OneIn(5) && !records_.HasUnreleasedLines()) {
    world_.Exec(client, {MakeJobId(client.pid, serial_), serial_});
    return Join(client);
  }
  if (parent.has_shim && chance_.OneIn(3)) {
    world_.Share(client);
    JournalOrDrop(client, op::ShareAll{});
  }
  const ProcessKey child{kMainPids + static_cast<int32_t>(serial_), serial_};
  world_.clients[child] = {parent.job, serial_, parent.has_shim && !chance_.OneIn(4)};
  Join(child);
}

void Programs::Create(const ProcessKey& client, Place place) {
  const Client facts = world_.clients.at(client);
  Object& object = world_.objects[place];
  object.identity = {.high = ++serial_, .scheme = Identity::Scheme::kHandle};
  object.may_leak = object.may_count_as_kept = records_.HasUnreleased(place, facts.has_shim);
  if (chance_.OneIn(10)) return;  // Untracked.

  op::Register claim{AnySpelling(place), object.identity};
  if (!facts.has_shim) {
    world_.Own(object, client, Lifetime::kJob);
    object.owner.reset();
    object.has_stand_in = true;
    return records_.JobLine(facts.job, claim);
  }
  // An intent is a record of its own on the socket, and otherwise waits in the journal's header.
  const bool interrupted = chance_.OneIn(12);
  const op::Intend intent{claim.object};
  if (chance_.OneIn(2)) {
    records_.Journal(client, intent);
  } else if (interrupted) {
    records_.LeaveIntent(client, intent);
  }
  if (interrupted) {
    world_.Own(object, client, Lifetime::kCreator);
    object.interrupted_maker = client.pid;
    object.may_leak |= object.in_doubt = facts.in_doubt;
    return world_.Kill(client);
  }
  claim.terms = {AnyLifetime(), chance_.OneIn(2), chance_.OneIn(2)};
  claim.terms.seen = chance_.OneIn(3);
  claim.made = true;
  world_.Own(object, client, claim.terms.lifetime);
  object.seen = claim.terms.seen;
  object.follows_fork = claim.terms.follows_fork;
  object.ends_at_exec = claim.terms.ends_at_exec;
  records_.Journal(client, claim);
}

void Programs::Use(const ProcessKey& client, Place place) {
  const uint64_t choice = chance_.Below(13);
  if (choice < 2) {
    Trace(client.pid, " unlinks ", Describe(SpellingsOf(place)[0]));
    world_.objects.erase(place);
    if (choice == 0) Unregister(client, place);
  } else if (choice < 4) {
    Unregister(client, place);
  } else if (!world_.clients.at(client).has_shim) {
    return;
  } else if (choice == 4) {
    KeepAndDie(client, place);
  } else if (choice < 10) {
    Object& object = world_.objects.at(place);
    object.users.insert(client);
    JournalOrDrop(client, op::Attach{AnySpelling(place), object.identity});
  } else {
    HandOff(client, place);
  }
}

void Programs::ActAsStranger(Place place) {
  Object& object = world_.objects.at(place);
  object.used_by_stranger = !object.used_by_stranger;
  // A segment's lock counts only if an owner has called it a file, which the model does not follow.
  object.locked_by_stranger =
      object.used_by_stranger && HeedsLocks(SpellingsOf(place)[0].kind) && chance_.OneIn(2);
  Trace("a stranger ", object.used_by_stranger ? "uses " : "leaves ",
        Describe(SpellingsOf(place)[0]), object.locked_by_stranger ? " and locks it" : "");
}

void Programs::JournalOrDrop(const ProcessKey& client, const Change& change) {
  if (!socket_.empty() || !chance_.OneIn(60)) return records_.Journal(client, change);
  records_.Drop(client);
}

void Programs::Unregister(const ProcessKey& client, Place place) {
  const Client& facts = world_.clients.at(client);
  if (const auto object = world_.objects.find(place); object != world_.objects.end()) {
    world_.Unregister(object->second, client);
    // The line may be applied after a share that came later, and then keep the object.
    object->second.may_leak |=
        !facts.has_shim && !object->second.kept && object->second.follows_fork;
  }
  const op::Unregister done{AnySpelling(place)};
  facts.has_shim ? JournalOrDrop(client, done) : records_.JobLine(facts.job, done);
}

// Its last words race with the news of its death.
void Programs::KeepAndDie(const ProcessKey& client, Place place) {
  if (chance_.OneIn(2)) {
    Unregister(client, place);
  } else {
    world_.Unregister(world_.objects.at(place), client);
    socket_.Send({place, client, op::Unregister{AnySpelling(place)}});
  }
  world_.Kill(client);
}

// A claim, an adopt or a transfer. The model changes only when the client has its answer.
void Programs::HandOff(const ProcessKey& client, Place place) {
  const ProcessKey other = chance_.AnyOf(world_.clients).first;
  const bool transfers =
      world_.clients.at(other).has_shim && !socket_.Involves(other) && chance_.OneIn(2);
  const bool claims = !transfers && chance_.OneIn(2);
  const ProcessKey heir = transfers ? other : client;
  const Lifetime lifetime = AnyLifetime();
  const Object& wanted = world_.objects.at(place);
  // The tracker may count this one as kept, so the model cannot say what a claim does to it.
  if (claims && (wanted.in_doubt || (wanted.has_stand_in && wanted.may_leak))) return;
  const Identity identity = wanted.identity;
  RequestBody body = op::Adopt{AnySpelling(place), identity, {lifetime}};
  if (claims) body = op::Register{AnySpelling(place), identity, {lifetime}};
  if (transfers) body = op::Transfer{AnySpelling(place), identity, lifetime};

  const auto accepted = std::make_shared<bool>(false);
  const auto judge = [=, this](const Status& status, bool repeated) {
    if (!world_.objects.contains(place)) return;
    Object& object = world_.objects.at(place);
    // A second transfer is refused if the first was committed.
    *accepted = status.ok() || (transfers && *accepted);
    object.may_leak |= repeated || object.has_stand_in;
    if (repeated || object.may_leak) return;
    const bool allowed =
        transfers ? world_.MayGiveUp(object, client) : !claims || world_.MayClaim(object, client);
    // The tracker may not yet know of the ending that makes a claim good.
    const bool may_lag = claims && !object.owner;
    Require(status.ok() == allowed || (!status.ok() && may_lag), Describe(SpellingsOf(place)[0]),
            allowed ? "had a hand-off wrongly refused" : "had a hand-off wrongly allowed");
  };
  const auto apply = [=, this] {
    if (!*accepted || !world_.objects.contains(place)) return;
    Object& object = world_.objects.at(place);
    claims ? world_.Claim(object, client, lifetime) : world_.Adopt(object, heir, lifetime);
  };
  socket_.Send({place, client, std::move(body), heir, judge, apply});
}

}  // namespace shmwarden::sim
