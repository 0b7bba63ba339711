// Turns a path as its sender means it into one that leads the tracker to the same place.
// common/sys/mount_view.h says what a view is, and what such a name looks like.
//
// Most paths lead to the same place for both, and stay as they are. For the others this holds the
// sender's mount namespace open, so that what the sender left can be removed after its death.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/kinds/object_name.h"
#include "common/sys/fd.h"
#include "common/sys/mount_view.h"
#include "schema/rows.h"
#include "tracker/core/table.h"

namespace shmwarden {

class MountViews {
 public:
  // With kOfAnotherScope no pid means anything here, so it reaches no view.
  enum Processes : uint8_t { kOfOurScope, kOfAnotherScope };
  explicit MountViews(Processes processes = kOfOurScope);

  bool IsOfAnotherScope() const { return processes_ == kOfAnotherScope; }

  // Looks at the process as it is now. Says whether its paths are within reach.
  bool Learn(const ProcessKey& process);
  // What a journal of its says, which holds also after its death. Returns the view by which to
  // read that journal, whatever view the process has by then.
  uint64_t Declare(const ProcessKey& process, uint64_t view);

  bool IsOurs(uint64_t view) const { return view == own_; }
  // Whether it is known to have had more than one view.
  bool HasMoved(const ProcessKey& process) const;
  // Whether it is known to have a root in which our /dev/shm is not at that path.
  bool HasLeftOurShm(const ProcessKey& process) const;

  // Also resolves the links in the parent. It fails, and leaves the name as it is, if the sender's
  // view is out of reach. Such a name may be used only together with an identity.
  Status Translate(const ProcessKey& sender, ObjectName& object) const;
  Status TranslateFrom(uint64_t view, ObjectName& object) const;
  // The same for some process of that job, which has not said who it is.
  Status TranslateForJob(JobId job, ObjectName& object) const;
  // All that the name could stand for.
  std::vector<ObjectName> Readings(const ObjectName& object) const;

  // Once a second. Lets go of the namespaces that nothing needs any more.
  void Tidy(const Table& table);

 private:
  struct View {
    Fd mounts;  // Without it, the namespace's mounts would go with its last process.
    Fd root;
  };
  struct Viewer {
    uint64_t view = kUnknownView;
    bool has_moved = false;
    bool has_ended = false;
  };

  void SetView(const ProcessKey& process, uint64_t view);

  const Processes processes_;
  const uint64_t own_;
  std::map<uint64_t, View> views_;
  std::map<ProcessKey, Viewer> viewers_;
  bool has_met_others_ = false;
};

}  // namespace shmwarden
