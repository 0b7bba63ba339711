// Gives to a job what one of its processes owns.
//
// The shim's objects go with their creator, since a killed program's lingering workers must not pin
// its memory. But a Python program may count on them for as long as any of its processes lives. So
// they pass to the job whenever their owner does something that shows such a wish: it pickles a
// semaphore, it forks, or it leaves by its own choice. Only what `follows_fork` is given.
#pragma once

#include "tracker/core/due_queue.h"
#include "tracker/core/registry.h"
#include "tracker/core/sparing.h"

namespace shmwarden {

class Sharing {
 public:
  Sharing(Table& table, Registry& registry, DueQueue& due, Sparing& sparing, Host& host)
      : table_(table), registry_(registry), due_(due), sparing_(sparing), host_(host) {}

  void Share(const Process& sender, const op::Share& share);
  void ShareAll(const Process& sender, const op::ShareAll& share);
  // The process or its image is ending. If nobody is there to use what it has left, that goes now.
  void TakeBackIfAlone(const Process& process);
  // Its name is about to be opened. `creator` is given if that process needs a new object there.
  void GiveWay(Resource& resource, const std::optional<ProcessKey>& creator);

 private:
  bool HasOutlastedItsWorkers(const Resource& resource);
  void GiveToJob(Resource& resource, bool by_leaving);
  void TakeBack(Resource& resource);

  Table& table_;
  Registry& registry_;
  DueQueue& due_;
  Sparing& sparing_;
  Host& host_;
};

}  // namespace shmwarden
