#include "tests/sim/channels.h"

#include <algorithm>

namespace shmwarden::sim {
namespace {

constexpr const char* kCursor = "records";

void TraceSent(std::string_view channel, std::string_view sender, const RequestBody& body) {
  if (tracing) Trace(sender, ' ', channel, ' ', Split(EncodeRequest({body}), '\n')[0]);
}

}  // namespace

void FakeRecords::Journal(const ProcessKey& sender, const Change& change) {
  TraceSent("journals", Concat(sender.pid), change);
  const SteadyTime now = clock_.Steady();
  written_.push_back({now, Records::Entry{sender, now, change}});
}

void FakeRecords::JobLine(JobId job, const WorkerChange& change) {
  std::visit([&](const auto& one) { TraceSent("writes", JobText(job), one); }, change);
  written_.push_back({clock_.Steady(), Records::Line{job, change, true}});
}

bool FakeRecords::HasUnreleased(Place place, bool lines_only) const {
  return std::ranges::any_of(written_, [&](const Written& one) {
    if (lines_only && !std::holds_alternative<Records::Line>(one.record)) return false;
    const ObjectName* object =
        std::visit([](const auto& record) { return ObjectOf(record.change); }, one.record);
    return object != nullptr && PlaceOf(object->kind, object->name) == place;
  });
}

bool FakeRecords::HasUnreleasedLines() const {
  return std::ranges::any_of(written_, [](const Written& one) {
    return std::holds_alternative<Records::Line>(one.record);
  });
}

void FakeRecords::Resume(const Cursors& cursors) {
  read_ = std::max<size_t>(released_, CursorOf(cursors, kCursor));
  finished_.clear();
}

std::optional<Records> FakeRecords::Read(SteadyTime cutoff) {
  meanwhile_();
  if (!reliable_ && chance_.OneIn(20)) {
    Trace("  cannot read");
    return std::nullopt;
  }
  Trace("  read");
  Records records;
  for (; HasUnread() && written_[read_ - released_].time <= cutoff; ++read_) {
    const auto& record = written_[read_ - released_].record;
    if (const auto* entry = std::get_if<Records::Entry>(&record)) records.entries.push_back(*entry);
    if (const auto* line = std::get_if<Records::Line>(&record)) records.lines.push_back(*line);
  }
  return records;
}

std::optional<op::Intend> FakeRecords::IntentOf(const Image& image) {
  const auto found = intents_.find(image.process);
  return found == intents_.end() ? std::nullopt : std::optional(found->second);
}

void FakeRecords::FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) {
  if (!image) finished_.push_back(process);
}

void FakeRecords::TakeCursors(Cursors& cursors) { cursors[kCursor] = read_; }

void FakeRecords::Release(bool /*commit_is_durable*/) {
  meanwhile_();
  for (; released_ < read_; ++released_) written_.pop_front();
  for (const ProcessKey& process : std::exchange(finished_, {})) intents_.erase(process);
}

void FakeClients::Send(Sent sent) {
  TraceSent(Concat("sends, for ", sent.heir.pid), Concat(sent.sender.pid), sent.body);
  pending_.push_back({std::move(sent)});
}

bool FakeClients::Involves(const ProcessKey& process) const {
  return std::ranges::any_of(pending_, [&](const Pending& one) {
    return one.sent.sender == process || one.sent.heir == process;
  });
}

bool FakeClients::Involves(Place place) const {
  return std::ranges::any_of(pending_, [&](const Pending& one) { return one.sent.place == place; });
}

bool FakeClients::HoldsLastWords() const {
  return std::ranges::any_of(pending_, [](const Pending& one) { return !one.sent.on_answered; });
}

bool FakeClients::HasUnapplied() const {
  return std::ranges::count(pending_, Stage::kReceived, &Pending::stage) > 0;
}

void FakeClients::Reconnect(Engine& engine) {
  engine_ = &engine;
  for (Pending& one : pending_)
    one.repeated |= std::exchange(one.stage, Stage::kSent) == Stage::kApplied;
}

void FakeClients::Receive(bool all) {
  meanwhile_();
  for (Pending& one : pending_) {
    if (one.stage == Stage::kSent && (all || query_waiting_ || !chance_.OneIn(3)))
      one.stage = Stage::kReceived;
  }
}

void FakeClients::ApplyChanges() {
  for (Pending& one : pending_) {
    if (one.stage != Stage::kReceived) continue;
    one.stage = Stage::kApplied;
    const Status status = Apply(one.sent);
    Trace("  apply ", one.sent.sender.pid,
          "'s request: ", status.ok() ? "ok" : status.error().message);
    if (one.sent.on_applied) one.sent.on_applied(status, one.repeated);
  }
  meanwhile_();
}

Status FakeClients::Apply(const Sent& sent) {
  if (!world_.objects.contains(sent.place)) return Error{kNotFound, "it does not exist"};
  const auto* transfer = std::get_if<op::Transfer>(&sent.body);
  if (transfer != nullptr) return engine_->core().Transfer(sent.sender, *transfer, sent.heir);
  return engine_->core().Apply(sent.sender, std::get<Change>(sent.body), {});
}

// Now and then, someone's create has found its name taken.
void FakeClients::AnswerQueries() {
  if (!chance_.OneIn(4)) return;
  const Resource* resource =
      engine_->core().Find(chance_.AnyOf(SpellingsOf(chance_.Below(CountPlaces()))));
  if (resource != nullptr) engine_->reclaimer().Settle(resource->id);
}

void FakeClients::SendAnswers(const Status& /*commit*/, bool /*swept*/) {
  meanwhile_();
  Trace("  answer");
  std::erase_if(pending_, [](const Pending& one) {
    if (one.stage == Stage::kApplied && one.sent.on_answered) one.sent.on_answered();
    return one.stage == Stage::kApplied;
  });
}

}  // namespace shmwarden::sim
