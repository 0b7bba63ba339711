#include "libclient/link/client.h"

#include <atomic>

#include "common/base/text.h"
#include "common/sys/settings.h"
#include "libclient/link/run.h"

namespace shmwarden {
namespace {

constexpr Duration kCheckUpPeriod = 1s;

std::atomic<uint64_t> claims_so_far = 0;

// The message is short enough to need no memory.
Error TrackingIsOff() { return {SystemCode(ENOTRECOVERABLE), "tracking is off"}; }

Result<Recorder::Transport> ChosenTransport() {
  const std::string_view word = settings::kTransport.Get();
  if (word.empty() || word == "journal") return Recorder::Transport::kJournal;
  if (word == "socket") return Recorder::Transport::kSocket;
  return Error{kBadRequest, Concat(settings::kTransport.name, " is ", Quoted(word),
                                   "; set it to journal or socket")};
}

// A tracker that is slow, or has no connection to spare, will still read our journal.
bool WillListen(const Status& greeted) {
  return greeted.ok() || IsUnanswered(greeted.error()) || greeted.error().code == kLimit;
}

}  // namespace

template <typename Work>
auto Client::Guarded(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    SwitchOff();
    return TrackingIsOff();
  }
}

void Client::SwitchOff() noexcept {
  phase_ = Phase::kOff;
  recorder_.MarkUnreliable();
}

Status Client::Start() {
  return Guarded([&]() -> Status {
    if (phase_ == Phase::kOff) return TrackingIsOff();
    if (phase_ == Phase::kTracking && !recorder_.HasJournal() &&
        (job_.HasMovedAway() || recorder_.HasMovedAway()))
      MoveIn();
    const bool is_alone = recorder_.TakeAlarm();
    if (!is_alone && checked_at_ && SteadyNow() - *checked_at_ < kCheckUpPeriod) return health_;
    if (phase_ == Phase::kNew) {
      health_ = Begin();
    } else {
      link_.CheckUp();
      recorder_.CheckUp();
    }
    checked_at_ = SteadyNow();
    return health_;
  });
}

Status Client::Begin() {
  link_.SetPlace(job_.ChoosePlace());
  const Result<Recorder::Transport> transport = ChosenTransport();
  SHMWARDEN_TRY(transport);
  if (Status greeted = link_.Greet(); !WillListen(greeted)) return greeted;
  job_.SettleIn(link_);
  phase_ = Phase::kTracking;
  // After the greeting, since recovery may have had to make room.
  recorder_.Begin(*transport);
  return {};
}

// Our records go to the tracker that is there now, which has never heard of us or our job.
void Client::MoveIn() {
  if (!WillListen(link_.Ask({op::Hello{}}).status())) return;
  job_.SettleIn(link_);
  recorder_.MoveIn();
}

void Client::PrepareFor(const Terms& terms) {
  const bool is_ruled = terms.seen && terms.ruling;
  if (terms.lifetime == Lifetime::kJob && job() == 0 && !is_ruled) (void)JobDescriptor();
}

void Client::Intend(const op::Intend& intent) {
  (void)Guarded([&]() -> Status {
    PrepareFor(intent.terms);
    SHMWARDEN_TRY(Start());
    if (!Run::OfThisProcess().Keeps(intent.object, intent.terms)) recorder_.Intend(intent);
    return {};
  });
}

void Client::CancelIntent() {
  (void)Guarded([&] {
    if (link_.has_place() && health_.ok()) recorder_.CancelIntent();
    return Status();
  });
}

Status Client::Send(const Change& given) {
  return Guarded([&]() -> Status {
    const std::optional<Change> amended = Run::OfThisProcess().Amend(given);
    const Change& change = amended ? *amended : given;
    const auto* claim = std::get_if<op::Register>(&change);
    if (claim != nullptr) {
      ++claims_so_far;
      PrepareFor(claim->terms);
    }
    // A create has just been through Start, which must not replace the journal under its intent.
    const bool ends_intent = EndsIntent(change) && phase_ == Phase::kTracking;
    Status started = ends_intent ? Status() : Start();
    if (phase_ == Phase::kOff && link_.has_place()) recorder_.SendOnlyToSpare(change);
    Status sent = started.ok() ? recorder_.Send(change) : started;
    if (const auto* done = std::get_if<op::Unregister>(&change)) {
      // A stalled tracker has had all that matters left in its queue, or has a mark.
      const bool has_told_one = sent.ok() || (link_.stalled() && recorder_.IsKnown());
      // In another view, the socket's path can lead to a tracker that does not know the job.
      const bool may_be_another = !recorder_.HasJournal() && job_.IsOfAnotherView();
      job_.PassOn(*done, has_told_one && !may_be_another);
    }
    return sent;
  });
}

QuickLane::Outcome Client::ClaimQuickly(const QuickClaim& claim) {
  const bool is_settled = phase_ == Phase::kTracking && checked_at_ &&
                          SteadyNow() - *checked_at_ < kCheckUpPeriod &&
                          (claim.terms.lifetime != Lifetime::kJob || job() != 0);
  if (!is_settled || Run::OfThisProcess().AmendsClaims()) return {};
  QuickLane::Outcome outcome = recorder_.ClaimQuickly(claim);
  // Only now, so that an unlink that began during the create finds the count changed.
  ++claims_so_far;
  if (!outcome.fd || outcome.is_recorded) return outcome;
  (void)Send(op::Register{.object = {Kind::kShm, std::string(claim.name)},
                          .identity = IdentityOf(outcome.fd.get()),
                          .terms = claim.terms,
                          .made = true});
  return {true, std::move(outcome.fd)};
}

Result<Reply> Client::Ask(const Request& request) {
  return Guarded([&]() -> Result<Reply> {
    ++claims_so_far;
    SHMWARDEN_TRY(Start());
    const auto* change = std::get_if<Change>(&request.body);
    const auto amended = change != nullptr ? Run::OfThisProcess().Amend(*change) : std::nullopt;
    return recorder_.Ask(amended ? Request{*amended, request.for_pid, request.id} : request);
  });
}

void Client::WakeTracker() {
  (void)Guarded([&] {
    if (phase_ == Phase::kTracking) recorder_.WakeTracker();
    return Status();
  });
}

Result<int> Client::JobDescriptor() {
  return Guarded([&]() -> Result<int> {
    if (const std::optional<int> fd = job_.Descriptor()) return *fd;
    SHMWARDEN_TRY(Start());
    // To start may have put us in the job of a tree.
    const std::optional<int> fd = job_.Descriptor();
    return fd ? *fd : OpenJob(false);
  });
}

Result<int> Client::JobDescriptorForWorkers() {
  return Guarded([&]() -> Result<int> {
    const Result<int> own = JobDescriptor();
    SHMWARDEN_TRY(own);
    // Nothing gives the room for their lines back while the tracker is stalled.
    return job_.DescriptorForWorkers(!link_.stalled()).value_or(*own);
  });
}

Result<int> Client::OpenTreeJob() {
  return Guarded([&]() -> Result<int> {
    SHMWARDEN_TRY(Start());
    return OpenJob(true);
  });
}

Result<int> Client::OpenJob(bool whole_tree) {
  Result<int> fd = job_.OpenNew(link_.place(), whole_tree);
  if (fd.ok()) (void)recorder_.Rejoin();
  return fd;
}

Status Client::JoinJob(int fd) {
  return Guarded([&]() -> Status {
    const bool is_tracking = phase_ == Phase::kTracking;
    const JobId before = job();
    SHMWARDEN_TRY(job_.Inherit(fd));
    if (is_tracking) job_.SettleIn(link_);
    if (is_tracking && job() != before) (void)recorder_.Rejoin();
    return {};
  });
}

uint64_t Client::CountClaims() { return claims_so_far; }

std::optional<uid_t> Client::user() const {
  return phase_ == Phase::kTracking ? std::optional(link_.place().user()) : std::nullopt;
}

StatePlace Client::place() const {
  return link_.has_place() ? link_.place() : StatePlace::OfThisProcess();
}

// The child also keeps what its parent knows of a tracker that does not answer.
void Client::AfterFork() {
  recorder_.AfterFork();
  link_.AfterFork();
  if (phase_ == Phase::kTracking) phase_ = Phase::kNew;
  checked_at_.reset();
}

}  // namespace shmwarden
