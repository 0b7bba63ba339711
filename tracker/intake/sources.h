// Where the engine gets its facts. This directory has the sources that read the real system, and
// the simulation has its own. A source only reports: it never changes the core.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "schema/job_line.h"
#include "schema/views.h"
#include "tracker/core/table.h"

namespace shmwarden {

// The kernel reports a close a moment before it drops the lock, so one look is not enough.
inline constexpr int kLooksAfterClose = 6;
// How often we look at what cannot wake us.
inline constexpr Duration kPollPeriod = 50ms;

// One program that a process runs, up to its exec.
struct Image {
  ProcessKey process;
  uint64_t id = 0;
};

// What an image's journals say of it.
enum class JournalState : uint8_t {
  kNone,
  kLocked,    // The process still runs that image.
  kUnlocked,  // Or its lock cannot be probed.
};

struct Endings {
  std::vector<Image> execs;
  std::vector<ProcessKey> deaths;
  // Those of the deaths that the kernel says were no kill, with their exit statuses.
  std::map<ProcessKey, int> exits;
  struct Job {
    JobId id = 0;
    bool file_is_lost = false;  // Then no process of it was found. Otherwise its file is free.
  };
  std::vector<Job> jobs;

  // A process that has never spoken, and that was found to keep its job from ending.
  struct Survivor {
    ProcessKey process;
    JobId job = 0;
  };
  std::vector<Survivor> survivors;
  std::vector<JobId> outlived_runs;  // The same, but a run's processes do not become its members.
  std::vector<JobId> unclear_jobs;   // A process that cannot be examined keeps them from ending.

  bool empty() const { return execs.empty() && deaths.empty() && jobs.empty(); }
};

class EndingSource {
 public:
  virtual ~EndingSource() = default;

  virtual void Watch(const ProcessKey& process) = 0;
  // Adds what has ended since the last call. A death is reported only once. With `thorough` it also
  // looks at all that it would otherwise leave for a later time.
  virtual void Note(const Table& table, bool thorough, Endings& endings) = 0;
  // How long it may be until the next Note, if nothing wakes the tracker.
  virtual Duration TimeToNextLook() const = 0;
};

struct Records {
  struct NewWriter {
    Image image;
    // If an earlier tracker has read its first records: the job that it last joined.
    std::optional<JobId> resumed_in;
    bool still_writes = false;  // Only known with that.
  };
  struct Line {
    JobId job = 0;
    WorkerChange change;
    bool born_in_job = false;
  };
  struct Entry {
    ProcessKey sender;
    SteadyTime time;
    Change change;
    uint64_t view = 0;  // Its journal's. Only the source needs it, to translate the names.
  };

  std::vector<JobId> new_jobs;
  std::vector<JobId> runs;        // Each of these is the file of a run.
  std::vector<JobId> guest_jobs;  // They depend on the lines of a file in another scope.
  std::vector<NewWriter> new_writers;
  std::vector<Line> lines;          // Of job files. They carry no time.
  std::vector<Entry> entries;       // Of journals, in the order of their times.
  std::vector<ProcessKey> lost_by;  // A record of these writers was dropped, or cannot be read.
  std::vector<JobId> lost_in;       // The same for some member of these.
  std::vector<Image> vanished;      // Their journals were deleted while nobody was reading them.
  bool lost_by_anyone = false;
  bool journals_may_be_gone = false;  // Since the last read, so it is time to ask IsCutOff.
  bool intents_are_stale = false;     // The stored ones may be of creates that have since ended.
};

// The journals and the job files. A record is read once, and is read again by the next tracker
// unless it has been released or its cursor has been committed.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // At the start: how far the store has applied each file.
  virtual void Resume(const Cursors& cursors) = 0;
  // All that was written up to `cutoff`. Nothing if there may be records that it cannot reach.
  virtual std::optional<Records> Read(SteadyTime cutoff) = 0;
  virtual bool HasUnread() const = 0;
  // Whether a client may have spared an object with no way to tell us: it has no journal that a
  // successor could read, and cannot reach the state directory to make one.
  virtual bool IsCutOff(const Image& client) = 0;
  virtual JournalState JournalStateOf(const Image& image) const = 0;

  // These are for what has ended, after its records have been read.
  // The create that the image had under way.
  virtual std::optional<op::Intend> IntentOf(const Image& image) = 0;
  // Of that image, or without one of the whole process.
  virtual void FinishJournals(const ProcessKey& process, std::optional<uint64_t> image) = 0;
  virtual bool HasUnreadLines(JobId job) const = 0;
  virtual void FinishJobFile(JobId job) = 0;

  // Adds the cursors that have moved since the last call. Says whether they are worth a commit even
  // if nothing else has changed.
  virtual bool TakeCursors(Cursors& cursors) = 0;
  // Gives back the room of what has been read, and removes finished files.
  virtual void Release() = 0;
  // Whether what has been read takes so much room that it cannot wait for a commit.
  virtual bool IsCrowded() const = 0;

  // From the one until the other, the next tracker's first read reports a record lost by anyone.
  // The first says whether it could.
  virtual bool MarkUnsaved() = 0;
  virtual void MarkSaved() = 0;
  // Until MarkSaved, that read reports stale intents.
  virtual void MarkBehind() = 0;
};

// Those who have asked to see events.
class Watchers {
 public:
  virtual ~Watchers() = default;
  virtual bool HasWatchers() const = 0;
  virtual void Broadcast(const EventView& event) = 0;
};

}  // namespace shmwarden
