// One job's hold on a staged copy.
//
// A hidden record beside the copy proves that `stage` has made it, and says of what. Each job has a
// shared flock on both, and has registered both. So the tracker removes them after the last death,
// as it does any locked object, and the last job to leave in good order does that sooner.
//
// Whoever makes, joins or removes a copy has the place's turn, which is an ordinary lock.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/kinds/opening.h"
#include "libclient/locks/lock.h"
#include "libclient/objects/stage_files.h"
#include "tracker/stage/source.h"

namespace shmwarden {

// The paths that belong to one place.
struct StagePlace {
  static Result<StagePlace> At(std::string_view path);

  std::string path;
  StageFiles files;
  SlotLock turn;
};

class StagedCopy {
 public:
  // Fails with ENOENT if the place is free, and with EEXIST if `stage` has not made what is there.
  static Result<StagedCopy> Find(const StagePlace& place);
  // The place must be free. `fill` is given the draft's path.
  static Result<StagedCopy> Make(const StagePlace& place, const std::string& source,
                                 const Survey& survey,
                                 const std::function<Status(const std::string&)>& fill);
  // Removes what a job has left that was killed while it copied. The place must be free.
  static Status ClearDraft(const StagePlace& place);

  bool IsCopyOf(const Survey& survey) const;
  // When it was found.
  bool had_users() const { return had_users_; }
  // Whether it must stay. A keep that only our tracker knows of is made known to all.
  bool IsSpared() const;
  const std::string& source() const { return record_.source; }
  const std::string& record_path() const { return record_file_.object.name; }
  // Puts this process on record as one who uses it.
  void Register() const;
  // Lets go, and removes it unless it is kept. Fails with EBUSY if other jobs use it.
  Status Leave();

  // The copy first, and then its record.
  std::vector<int> descriptors() const { return {copy_.fd.get(), record_file_.fd.get()}; }

 private:
  Status OpenRecord(const std::string& path);
  Status MakeDraft(const StagePlace& place, bool is_directory);
  Status WriteRecord(const StagePlace& place);
  Status Publish(const StagePlace& place);

  OpenObject copy_;
  OpenObject record_file_;
  StageRecord record_;
  bool had_users_ = false;
};

}  // namespace shmwarden
