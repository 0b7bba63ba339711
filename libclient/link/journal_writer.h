// The writing end of one journal file. A write is a copy into shared memory, and no system call.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/mount_view.h"
#include "common/sys/state_dir.h"
#include "schema/journal_format.h"

namespace shmwarden {

class JournalWriter {
 public:
  // The file appears locked, with its room reserved and `join` as its first record.
  static Result<JournalWriter> Create(const StatePlace& place, const ProcessKey& self, size_t bytes,
                                      const op::Join& join);
  // The same in two steps, between which more can be written.
  static Result<JournalWriter> Draft(const OwnedDir& journals, const ProcessKey& self, size_t bytes,
                                     const op::Join& join, uint64_t view);
  Status Publish(const OwnedDir& journals) const;

  // Whether someone has cut the file short. Any other call would then be a SIGBUS.
  bool IsCut() const;

  // False if there is no room.
  bool Append(const Change& change, SteadyTime time);
  // The next that many bytes, if they are in one piece and need not wake the tracker. This touches
  // nothing of the file. Call Advance when they hold records.
  char* FindRoom(size_t bytes) const;
  void Advance(size_t bytes);
  // True once each time that it fills past the half.
  bool TakeHalfFull();
  // False if it has no room for that one.
  bool SetIntent(const op::Intend& intent);
  // The name must be no longer than a segment's.
  void SetIntent(const journal::Brief& brief, SystemTime not_before);
  void ClearIntent() { header().intent_bytes.store(0, std::memory_order_release); }
  void Mark(journal::HeaderFlag flag) { header().flags |= flag; }
  // True once after the tracker has said that it is exiting, or that the file has been deleted.
  bool TakeReaderGone();
  bool IsReaderGone() const { return (header().flags & journal::kReaderGone) != 0; }
  // Whether the tracker has committed all that came before that position.
  bool IsReleased(uint64_t position) const { return header().tail >= position; }
  // In the child of a fork, which has not inherited the mapping.
  void Forget() { mapping_.Release(); }

  enum class Whereabouts : uint8_t {
    kInPlace,
    kDeleted,  // Or the state has moved.
    // This process has changed its user or its root, or has no descriptor left. If the file is
    // still there, it is the only way to the tracker.
    kOutOfReach,
  };
  Whereabouts Locate(const StatePlace& place) const;
  // Whether paths may now mean something else than they did when the file was made.
  bool IsOfAnotherView() const { return OwnView::Now() != view_; }
  size_t bytes() const { return mapping_.size(); }
  uint64_t written() const { return head_; }

 private:
  JournalWriter(std::string leaf, Mapping mapping)
      : leaf_(std::move(leaf)), mapping_(std::move(mapping)) {}
  journal::Header& header() const { return *reinterpret_cast<journal::Header*>(mapping_.data()); }
  size_t capacity() const { return mapping_.size() - journal::HeaderBytesFor(bytes()); }

  std::string leaf_;
  Mapping mapping_;
  OwnView view_;
  uint64_t head_ = 0;
  uint64_t seen_tail_ = 0;
  uint64_t reported_tail_ = UINT64_MAX;
};

}  // namespace shmwarden
