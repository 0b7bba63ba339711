#include "tracker/engine/record_reader.h"

#include <algorithm>

#include "common/base/log.h"

namespace shmwarden {

// A line can be newer than the cutoff, and so be read before the register of its object. The second
// read finds that register before a commit can move the cursor past the line.
bool RecordReader::ApplyRecords(SteadyTime cutoff) {
  return ApplyOneRead(cutoff) &&
         (last_lines_.empty() || ApplyOneRead(std::max(cutoff, clock_.Steady())));
}

bool RecordReader::ApplyOneRead(SteadyTime cutoff) {
  std::optional<Records> records = source_.Read(cutoff);
  if (!records) return false;
  const SteadyTime last_read_at = std::exchange(read_at_, clock_.Steady());
  if (records->intents_are_stale) core_.DropStaleIntents();
  for (const JobId job : records->new_jobs) core_.JobFileFound(job);
  for (const JobId job : records->runs) core_.RunFileFound(job);
  for (const JobId job : records->guest_jobs) core_.NoteLinesOf(job);
  for (const Records::NewWriter& writer : records->new_writers)
    Enrol(writer, records->lost_by_anyone);

  // Now, while the table still has the images that they were.
  for (const Image& image : records->vanished) {
    const Process* writer = core_.table().FindLive(image.process);
    if (writer != nullptr && writer->image == image.id) lost_by_.insert(image.process);
  }
  lost_by_.insert(records->lost_by.begin(), records->lost_by.end());
  lost_in_.insert(records->lost_in.begin(), records->lost_in.end());
  lost_by_anyone_ |= records->lost_by_anyone;
  journals_may_be_gone_ |= records->journals_may_be_gone;
  // Lines carry no time, so they go last. But a register that can be applied twice also goes ahead
  // of the journals, so that a parent's unregister finds it.
  for (const Records::Line& line : records->lines) {
    const auto* claim = std::get_if<op::Register>(&line.change);
    if (claim != nullptr && !claim->terms.counted) ApplyLine(line);
  }
  const std::span<const Records::Entry> entries = records->entries;
  const auto newer = std::ranges::upper_bound(entries, last_read_at, {}, &Records::Entry::time);
  ApplyEntries({entries.begin(), newer});
  // These entries may be older than the last read's lines.
  if (newer != entries.begin()) RepeatLastLines();
  ApplyEntries({newer, entries.end()});
  for (const Records::Line& line : records->lines) ApplyLine(line);
  NoteUnregisters(*records);
  return true;
}

Lookup RecordReader::Identify(const ObjectName& object) {
  return host_.Identify(object.kind, object.name, Identity::Scheme::kNone);
}

void RecordReader::RepeatLastLines() {
  for (const auto& [line, then] : last_lines_) {
    const Lookup now = Identify(line.change.object);
    // What has come since is no successor if it is the one that was expected.
    const Resource* resource = core_.table().Find(line.change.object.kind, line.change.object.name);
    const bool is_expected = resource != nullptr && !resource->identity.known();
    const bool has_successor =
        !is_expected && now.presence == Lookup::kPresent && then.RulesOut(now.identity);
    if (!has_successor) core_.UnregisterFor(line.job, line.change, Attaches::kUnseen);
  }
}

void RecordReader::NoteUnregisters(Records& records) {
  std::vector<Unregistered>& latest = unregistered_.back();
  for (Records::Entry& entry : records.entries) {
    auto* done = std::get_if<op::Unregister>(&entry.change);
    const Process* sender = done != nullptr ? core_.table().FindLive(entry.sender) : nullptr;
    if (sender != nullptr) latest.push_back({sender->job_id, entry.sender, std::move(*done)});
  }
  last_lines_.clear();
  for (Records::Line& line : records.lines) {
    auto* done = std::get_if<op::Unregister>(&line.change);
    if (done == nullptr) continue;
    latest.push_back({line.job, {}, std::move(*done)});
    last_lines_.emplace_back(latest.back(), Identify(latest.back().change.object));
  }
}

void RecordReader::RepeatUnregisters(const std::set<ProcessKey>& late_senders) {
  for (const std::vector<Unregistered>& read : unregistered_) {
    if (late_senders.empty()) break;
    for (const auto& [job, sender, change] : read) {
      const Resource* resource = core_.Find(change.object);
      const Process* owner = resource != nullptr ? resource->owner : nullptr;
      // A process's own changes come in their order.
      if (owner != nullptr && owner->key != sender && late_senders.contains(owner->key))
        core_.UnregisterFor(job, change,
                            sender != ProcessKey{} ? Attaches::kOnRecord : Attaches::kUnseen);
    }
  }
  // They age here and not at a read, since a turn whose read fails never gets to the sockets.
  unregistered_ = {std::move(unregistered_.back()), {}};
}

op::Join RecordReader::JoinFor(const ProcessKey& process, JobId job, uint64_t image) {
  return {.command = host_.CommandOf(process),
          .job = job,
          .image = image,
          .placement = host_.PlacementOf(process)};
}

void RecordReader::Enrol(const Records::NewWriter& writer, bool table_is_stale) {
  const ProcessKey& process = writer.image.process;
  // Its join was read long ago, and may not have reached the database that we have.
  if (writer.resumed_in &&
      (core_.table().FindLive(process) == nullptr || (table_is_stale && writer.still_writes))) {
    const Change join = JoinFor(process, *writer.resumed_in, writer.image.id);
    PrepareFor(process, join);
    (void)core_.Apply(process, join, {});
  }
  // Even if it never says anything that we can read, its death frees its journal.
  listener_.Watch(process);
}

void RecordReader::ApplyLine(const Records::Line& line) {
  core_.ApplyFromWorker(line.job, line.change, line.born_in_job, clock_.System());
}

void RecordReader::ApplyEntries(std::span<const Records::Entry> entries) {
  const SystemTime system_now = clock_.System();
  const SteadyTime steady_now = clock_.Steady();
  std::string refusal;
  for (const Records::Entry& entry : entries) {
    PrepareFor(entry.sender, entry.change);
    const Status status =
        core_.Apply(entry.sender, entry.change, system_now - (steady_now - entry.time));
    // There is nobody to answer. An object that was gone before we heard of it is no news.
    if (!status.ok() && status.error().code != kNotFound) refusal = status.error().message;
  }
  if (!refusal.empty()) LogWarning("not tracked: " + refusal);
}

void RecordReader::ApplyLosses() {
  for (const ProcessKey& writer : std::exchange(lost_by_, {})) core_.RecordsLost(writer);
  for (const JobId job : std::exchange(lost_in_, {})) core_.RecordsLostIn(job);
  if (std::exchange(lost_by_anyone_, false)) core_.RecordsLost();
  if (std::exchange(journals_may_be_gone_, false)) LookForCutOffClients();
}

void RecordReader::LookForCutOffClients() {
  for (const auto& [key, process] : core_.table().live()) KeepIfCutOff(*process);
}

void RecordReader::PrepareFor(const ProcessKey& sender, const Change& change) {
  const auto* join = std::get_if<op::Join>(&change);
  if (join == nullptr) return;
  // What it lost may have been about the job or the image that it is now leaving.
  if (lost_by_.contains(sender)) core_.RecordsLost(sender);
  const Process* process = core_.table().FindLive(sender);
  if (process != nullptr && process->image != join->image) KeepIfCutOff(*process);
}

// Journals are read before the sockets, so another image's journal may have overtaken the join.
// What waits behind it then reaches the wrong image, and so all that either could spare is kept.
bool RecordReader::AdmitLateJoin(const ProcessKey& sender, const op::Join& join) {
  const Process* process = core_.table().FindLive(sender);
  if (process == nullptr || process->image == join.image) return true;
  const JournalState journal = source_.JournalStateOf({sender, process->image});
  if (journal == JournalState::kNone) return true;
  lost_by_.insert(sender);
  lost_in_.insert(join.job);
  return journal != JournalState::kLocked;
}

// Only a process that has joined is a client. The others were named by somebody else.
void RecordReader::KeepIfCutOff(const Process& process) {
  if (process.image != 0 && source_.IsCutOff({process.key, process.image}))
    core_.RecordsLost(process.key);
}

void RecordReader::ApplySignsOfLife(Endings& endings) {
  for (const auto& [process, job] : std::exchange(endings.survivors, {})) {
    (void)core_.Apply(process, JoinFor(process, job, 0), {});
    core_.JobFileOutlived(job);
  }
  for (const JobId job : std::exchange(endings.outlived_runs, {})) core_.JobFileOutlived(job);
  for (const JobId job : std::exchange(endings.unclear_jobs, {})) core_.JobIsUnclear(job);
}

void RecordReader::ApplyEndings(const Endings& endings) {
  for (const Image& image : endings.execs) {
    if (const Process* process = core_.table().FindLive(image.process)) KeepIfCutOff(*process);
    RecoverIntent(image);
    source_.FinishJournals(image.process, image.id);
    core_.ImageEnded(image.process, image.id);
  }
  for (const ProcessKey& dead : endings.deaths) {
    if (const Process* process = core_.table().FindLive(dead)) {
      KeepIfCutOff(*process);
      // The client cannot announce a call of `_exit` that goes past it.
      if (const auto exit = endings.exits.find(dead); exit != endings.exits.end())
        (void)core_.Apply(dead, op::ShareAll{.leaving = true, .succeeded = exit->second == 0}, {});
      RecoverIntent({dead, process->image});
    }
    source_.FinishJournals(dead, std::nullopt);
    core_.ProcessDied(dead);
  }
  for (const Endings::Job& job : endings.jobs) EndJob(job);
}

// A journal's intent is read only now, so a create that runs its course costs the tracker nothing.
void RecordReader::RecoverIntent(const Image& image) {
  const Process* process = core_.table().FindLive(image.process);
  if (process == nullptr || process->image != image.id) return;
  if (const auto intent = source_.IntentOf(image)) (void)core_.Apply(image.process, *intent, {});
}

void RecordReader::EndJob(const Endings::Job& ending) {
  const JobId id = ending.id;
  if (source_.HasUnreadLines(id)) return;  // It will be noted again.
  if (ending.file_is_lost) core_.JobFileLost(id);
  core_.JobFileFreed(id);
  const Job* job = core_.table().FindJob(id);
  if (job == nullptr || job->ended) source_.FinishJobFile(id);
}

}  // namespace shmwarden
