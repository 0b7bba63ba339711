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

void FakeRecords::Drop(const ProcessKey& sender) {
  Trace(sender.pid, " drops a record");
  world_.DoubtEverything();
  const SteadyTime now = clock_.Steady();
  written_.push_back({now, Records::Entry{sender, now, op::CancelIntent{}}, true});
}

void FakeRecords::LoseJournal(const Image& image) {
  const auto is_its = [&](const Written& one) {
    const auto* entry = std::get_if<Records::Entry>(&one.record);
    return entry != nullptr && entry->sender == image.process;
  };
  // After an exec it has a second journal.
  if (std::ranges::any_of(written_, [&](const Written& one) {
        return is_its(one) &&
               std::holds_alternative<op::Join>(std::get<Records::Entry>(one.record).change);
      }))
    return;
  Trace(image.process.pid, " loses its journal");
  world_.DoubtEverything();
  for (Written& one : written_) one.is_deleted |= is_its(one);
  intents_.erase(image.process);
  vanished_.push_back(image);
}

void FakeRecords::LoseEverything() {
  world_.DoubtEverything();
  read_ = released_ += std::exchange(written_, {}).size();
  intents_.clear();
  released_joins_.clear();
  vanished_.clear();
  is_marked_ = false;
  for (const auto& [key, client] : world_.clients) {
    world_.jobs_without_files.insert(client.job);
    if (client.has_shim) Journal(key, op::Join{.job = client.job, .image = client.image});
  }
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
  is_first_read_ = true;
  if (has_released_unsaved_) world_.DoubtEverything();
}

std::optional<Records> FakeRecords::Read(SteadyTime cutoff) {
  meanwhile_();
  if (!reliable_ && chance_.OneIn(20)) {
    Trace("  cannot read");
    is_loss_put_off_ = has_told_of_loss_;
    return std::nullopt;
  }
  Trace("  read");
  Records records;
  if (std::exchange(is_first_read_, false)) {
    records.lost_by_anyone = is_marked_;
    records.vanished = vanished_;
    for (const auto& [key, join] : released_joins_) {
      const auto client = world_.clients.find(key);
      const bool still_writes =
          client != world_.clients.end() && client->second.image == join.image;
      records.new_writers.push_back({{key, join.image}, join.job, still_writes});
    }
  }
  for (; HasUnread() && written_[read_ - released_].time <= cutoff; ++read_) {
    const auto& [time, record, is_dropped, is_deleted] = written_[read_ - released_];
    if (is_deleted) continue;
    if (is_dropped) records.lost_by.push_back(std::get<Records::Entry>(record).sender);
    if (const auto* entry = std::get_if<Records::Entry>(&record)) records.entries.push_back(*entry);
    if (const auto* line = std::get_if<Records::Line>(&record)) records.lines.push_back(*line);
  }
  const bool has_loss =
      records.lost_by_anyone || !records.lost_by.empty() || !records.vanished.empty();
  has_told_of_loss_ |= has_loss;
  if (has_loss || is_loss_put_off_) world_.DoubtEverything();
  return records;
}

std::optional<op::Intend> FakeRecords::IntentOf(const Image& image) {
  const auto found = intents_.find(image.process);
  return found == intents_.end() ? std::nullopt : std::optional(found->second);
}

void FakeRecords::FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) {
  if (!image) finished_.push_back(process);
}

bool FakeRecords::TakeCursors(Cursors& cursors) {
  cursors[kCursor] = read_;
  has_told_of_loss_ = is_loss_put_off_ = false;
  return false;
}

void FakeRecords::Release() {
  meanwhile_();
  has_released_unsaved_ = true;
  vanished_.clear();
  for (; released_ < read_; ++released_, written_.pop_front()) {
    const auto* entry = std::get_if<Records::Entry>(&written_.front().record);
    const auto* join = entry != nullptr ? std::get_if<op::Join>(&entry->change) : nullptr;
    if (join != nullptr) released_joins_[entry->sender] = *join;
  }
  for (const ProcessKey& process : std::exchange(finished_, {})) {
    intents_.erase(process);
    released_joins_.erase(process);
  }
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
  if (std::exchange(has_answered_unsaved_, false)) world_.DoubtEverything();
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

std::set<ProcessKey> FakeClients::ApplyChanges() {
  for (Pending& one : pending_) {
    if (one.stage != Stage::kReceived) continue;
    one.stage = Stage::kApplied;
    const Status status = Apply(one.sent);
    Trace("  apply ", one.sent.sender.pid,
          "'s request: ", status.ok() ? "ok" : status.error().message);
    if (one.sent.on_applied) one.sent.on_applied(status, one.repeated);
  }
  meanwhile_();
  return {};  // These clients wait for as long as it takes.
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

void FakeClients::SendAnswers(const Status& commit, bool /*swept*/) {
  meanwhile_();
  has_answered_unsaved_ =
      !commit.ok() &&
      (has_answered_unsaved_ || std::ranges::count(pending_, Stage::kApplied, &Pending::stage) > 0);
  Trace("  answer");
  std::erase_if(pending_, [](const Pending& one) {
    if (one.stage == Stage::kApplied && one.sent.on_answered) one.sent.on_answered();
    return one.stage == Stage::kApplied;
  });
}

}  // namespace shmwarden::sim
