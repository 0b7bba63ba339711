// The tracker of one scope as a running process. It builds the parts, hands the real ones to the
// engine, and wakes that from the event loop. It decides nothing about any object.
#pragma once

#include <cstdint>

#include "tracker/api/router.h"
#include "tracker/daemon/directory_keeper.h"
#include "tracker/daemon/event_loop.h"
#include "tracker/daemon/life_cycle.h"
#include "tracker/daemon/supervisor.h"
#include "tracker/engine/system_inputs.h"
#include "tracker/intake/ending_watch.h"
#include "tracker/intake/scope_files.h"
#include "tracker/intake/storage_in_view.h"
#include "tracker/intake/system_host.h"
#include "tracker/store/database_file.h"

namespace shmwarden {

class Daemon final : private Control {
 public:
  // `lock` must have been taken. `descriptors` is how many can go to clients.
  Daemon(const ServeOptions& options, InstanceLock& lock, size_t descriptors);
  ~Daemon() override;

  // Loads the records, and listens.
  Status Open();
  // Returns when the tracker should exit.
  void Run();

  // What the loop calls whenever it wakes, and once a second.
  void Turn();
  void Tick();

 private:
  bool LookForNews();
  void MoveIn();
  Status Listen();
  void Tidy();
  bool ShouldExit();
  void ExitUnlessNeeded();

  StatusView CurrentStatus() override;
  bool Stop(bool only_if_idle) override;

  InstanceLock& lock_;
  const bool detached_;
  const SystemTime started_ = SystemNow();
  uint64_t ticks_ = 0;

  // The engine's inputs.
  SystemClock clock_;
  SystemObjects objects_;
  MountViews views_;
  DatabaseFile database_;
  StorageInView storage_{database_, views_};
  Journals journals_;
  JobFiles job_files_;
  SystemHost host_{&job_files_};
  FileEvents file_events_;
  ScopeFiles records_;
  ProcessWatch processes_;
  EndingWatch endings_;
  Connections connections_;

  Engine engine_;
  OrphanKiller orphans_;
  Router router_;
  LifeCycle life_cycle_;
  DirectoryKeeper keeper_;
  EventLoop loop_;
};

}  // namespace shmwarden
