#include "tracker/engine/record_reader.h"

#include "common/base/log.h"

namespace shmwarden {

bool RecordReader::ApplyRecords(SteadyTime cutoff) {
  const std::optional<Records> records = source_.Read(cutoff);
  if (!records) return false;
  for (const JobId job : records->new_jobs) core_.JobFileFound(job);
  for (const Records::NewWriter& writer : records->new_writers) Enrol(writer);

  // Lines carry no time, so they go last. But a register that can be applied twice also goes ahead
  // of the journals, so that a parent's unregister finds it.
  for (const Records::Line& line : records->lines) {
    const auto* claim = std::get_if<op::Register>(&line.change);
    if (claim != nullptr && !claim->terms.counted) ApplyLine(line);
  }
  ApplyEntries(records->entries);
  for (const ProcessKey& writer : records->lost_by) core_.RecordsLost(writer);
  for (const Records::Line& line : records->lines) ApplyLine(line);
  return true;
}

void RecordReader::Enrol(const Records::NewWriter& writer) {
  const ProcessKey& process = writer.image.process;
  // Its join was read long ago, into a database that has been lost.
  if (writer.resumed_in && core_.table().FindLive(process) == nullptr) {
    (void)core_.Apply(process,
                      op::Join{host_.CommandOf(process), *writer.resumed_in, writer.image.id}, {});
  }
  // Even if it never says anything that we can read, its death frees its journal.
  listener_.Watch(process);
}

void RecordReader::ApplyLine(const Records::Line& line) {
  core_.ApplyFromWorker(line.job, line.change, line.born_in_job, clock_.System());
}

void RecordReader::ApplyEntries(const std::vector<Records::Entry>& entries) {
  const SystemTime system_now = clock_.System();
  const SteadyTime steady_now = clock_.Steady();
  std::string refusal;
  for (const Records::Entry& entry : entries) {
    const Status status =
        core_.Apply(entry.sender, entry.change, system_now - (steady_now - entry.time));
    // There is nobody to answer. An object that was gone before we heard of it is no news.
    if (!status.ok() && status.error().code != kNotFound) refusal = status.error().message;
  }
  if (!refusal.empty()) LogWarning("not tracked: " + refusal);
}

void RecordReader::EnrolSurvivors(const std::vector<Endings::Survivor>& survivors) {
  for (const auto& [process, job] : survivors) {
    (void)core_.Apply(process, op::Join{host_.CommandOf(process), job}, {});
  }
}

void RecordReader::ApplyEndings(const Endings& endings) {
  for (const Image& image : endings.execs) {
    RecoverIntent(image);
    source_.FinishJournals(image.process, image.id);
    core_.ImageEnded(image.process, image.id);
  }
  for (const ProcessKey& dead : endings.deaths) {
    if (const Process* process = core_.table().FindLive(dead))
      RecoverIntent({dead, process->image});
    source_.FinishJournals(dead, std::nullopt);
    core_.ProcessDied(dead);
  }
  for (const JobId job : endings.jobs) EndJob(job);
}

// A journal's intent is read only now, so a create that runs its course costs the tracker nothing.
void RecordReader::RecoverIntent(const Image& image) {
  const Process* process = core_.table().FindLive(image.process);
  if (process == nullptr || process->image != image.id) return;
  if (const auto intent = source_.IntentOf(image)) (void)core_.Apply(image.process, *intent, {});
}

void RecordReader::EndJob(JobId id) {
  if (source_.HasUnreadLines(id)) return;  // It will be noted again.
  core_.JobFileFreed(id);
  const Job* job = core_.table().FindJob(id);
  if (job == nullptr || job->ended) source_.FinishJobFile(id);
}

}  // namespace shmwarden
