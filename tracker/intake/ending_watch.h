// Finds out from the system what has ended.
//
//   A death       by its pidfd
//   An exec       by a journal whose lock is free while its writer lives
//   A job's end   by its file's lock, which is asked only of jobs that have no known member; and
//                 where the file cannot speak for the job, by a search of /proc that finds nobody
#pragma once

#include <string>

#include "tracker/intake/file_events.h"
#include "tracker/intake/process_watch.h"
#include "tracker/intake/run_watch.h"

namespace shmwarden {

class EndingWatch final : public EndingSource {
 public:
  EndingWatch(ProcessWatch& processes, Journals& journals, JobFiles& job_files,
              const FileEvents& events)
      : processes_(processes), journals_(journals), job_files_(job_files), events_(events) {}

  void Watch(const ProcessKey& process) override { processes_.Add(process); }
  void Note(const Table& table, bool thorough, Endings& endings) override;
  Duration TimeToNextLook() const override;

  // Has the next Note probe the jobs' files.
  void LookAtJobs(int looks = 1) { job_looks_ = std::max(job_looks_, looks); }

 private:
  void NoteJob(const Table& table, const Job& job, Endings& endings);

  ProcessWatch& processes_;
  Journals& journals_;
  JobFiles& job_files_;
  const FileEvents& events_;
  RunWatch runs_{processes_};
  SteadyTime polled_at_;
  SteadyTime searches_from_;  // Until then, no plain run is searched for.
  int job_looks_ = 1;         // How many more Notes should probe them.
};

}  // namespace shmwarden
