// The records of a scope's directory: its journals and its job files.
#pragma once

#include <cstdint>
#include <functional>

#include "tracker/intake/job_files.h"
#include "tracker/intake/journals.h"

namespace shmwarden {

class ScopeFiles final : public RecordSource {
 public:
  // `look_for_news` runs before each read. It tells the two of files that have appeared or grown,
  // and says whether it could see them all.
  ScopeFiles(Journals& journals, JobFiles& job_files, std::function<bool()> look_for_news)
      : journals_(journals), job_files_(job_files), look_for_news_(std::move(look_for_news)) {}

  void Resume(const Cursors& cursors) override;
  std::optional<Records> Read(SteadyTime cutoff) override;
  bool HasUnread() const override { return job_files_.HasUnread(); }
  std::optional<op::Intend> IntentOf(const Image& image) override {
    return journals_.IntentOf(image);
  }
  void FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) override {
    journals_.Finish(process, image);
  }
  bool HasUnreadLines(JobId job) const override { return job_files_.HasUnread(job); }
  void FinishJobFile(JobId job) override { job_files_.Finish(job); }
  void TakeCursors(Cursors& cursors) override;
  void Release(bool commit_is_durable) override;

 private:
  Journals& journals_;
  JobFiles& job_files_;
  std::function<bool()> look_for_news_;
  Cursors moved_;
};

}  // namespace shmwarden
