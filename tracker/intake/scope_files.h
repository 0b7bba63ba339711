// The records of a scope's directory: its journals and its job files.
#pragma once

#include <cstdint>
#include <functional>

#include "tracker/intake/job_files.h"
#include "tracker/intake/journals.h"
#include "tracker/intake/loss_signs.h"

namespace shmwarden {

class ScopeFiles final : public RecordSource {
 public:
  // `look_for_news` runs before each read. It tells the two of files that have appeared or grown,
  // and says whether it could see them all.
  ScopeFiles(const OwnedDir& scope, Journals& journals, JobFiles& job_files,
             const MountViews& views, std::function<bool()> look_for_news)
      : scope_(scope),
        journals_(journals),
        job_files_(job_files),
        views_(views),
        loss_signs_(scope, journals.directory()),
        look_for_news_(std::move(look_for_news)) {}

  void Resume(const Cursors& cursors) override;
  std::optional<Records> Read(SteadyTime cutoff) override;
  bool HasUnread() const override { return job_files_.HasUnread() || awaits_socket_; }
  bool IsCutOff(const Image& client) override;
  JournalState JournalStateOf(const Image& image) const override {
    return journals_.StateOf(image);
  }
  std::optional<op::Intend> IntentOf(const Image& image) override;
  void FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) override;
  bool HasUnreadLines(JobId job) const override { return job_files_.HasUnread(job); }
  void FinishJobFile(JobId job) override { job_files_.Finish(job); }
  bool TakeCursors(Cursors& cursors) override;
  void Release() override;
  bool IsCrowded() const override { return journals_.IsCrowded(); }
  bool MarkUnsaved() override;
  void MarkSaved() override;
  void MarkBehind() override;
  // Those that have had their effect. Release does it too.
  void RemoveLossSigns() { loss_signs_.RemoveSpent(); }

 private:
  void ReadMarks(Records& records);
  void Translate(std::vector<Records::Entry>& entries) const;

  const OwnedDir& scope_;
  Journals& journals_;
  JobFiles& job_files_;
  const MountViews& views_;
  LossSigns loss_signs_;
  std::function<bool()> look_for_news_;
  Cursors moved_;
  std::vector<Image> vanished_;
  bool is_marked_ = false;
  bool is_behind_ = false;
  bool awaits_socket_ = false;
  bool has_read_ = false;
};

}  // namespace shmwarden
