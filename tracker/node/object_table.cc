#include "tracker/node/object_table.h"

#include <algorithm>

#include "common/base/check.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

constexpr size_t kMostSharers = 256;

Sharers& SharersOf(NodeObject& object) {
  SHMWARDEN_CHECK(object.maker != nullptr);
  if (!object.sharers) object.sharers = std::make_shared<Sharers>(Sharers{object.maker->job});
  return *object.sharers;
}

// A tracker opens a file only to ask who uses it, and may well be in some job's cgroup.
bool IsTracker(const Actor& process) {
  return process.facts.command.starts_with("shmwarden serve ");
}

}  // namespace

const JobCgroup* NodeObject::FindLiveJob(SteadyTime events_seen_until) const {
  SHMWARDEN_CHECK(belongs_to_a_job());
  if (!maker->job->HasEnded(events_seen_until)) return maker->job.get();
  if (!sharers) return nullptr;
  const auto live = std::ranges::find_if(
      sharers->others, [&](const auto& job) { return !job->HasEnded(events_seen_until); });
  return live != sharers->others.end() ? live->get() : nullptr;
}

void ObjectTable::Apply(const ShmEvent& event) {
  if (event.is_directory && event.is_removed) directories_.erase(event.object);
  if (event.is_renamed) return ApplyRename(event);
  event.at.directory == top_ ? ApplyAtTop(event) : ApplyInside(event);
}

void ObjectTable::ApplyAtTop(const ShmEvent& event) {
  const std::string& name = event.at.name;
  if (event.is_removed) {
    (void)Take(name, event.object);
    // It may have been linked again, and a rename over it must not look as if the name was free.
    if (event.is_made && is_there_(name, event.object)) Put(name, {event.object});
  } else if (event.is_made) {
    NodeObject object{event.object, event.by};
    if (event.is_directory && object.belongs_to_a_job() && !IsNamedAsState(name)) {
      SharersOf(object);
      PutDirectory(event.object, object.sharers);
    }
    Put(name, std::move(object));
  } else if (const auto found = objects_.find(name); found != objects_.end()) {
    NodeObject& object = found->second;
    const bool is_news = object.identity == event.object && object.belongs_to_a_job() && event.by &&
                         event.by->job != object.maker->job;
    if (is_news) NoteOpen(SharersOf(object), event.by.get());
  }
}

void ObjectTable::ApplyInside(const ShmEvent& event) {
  const std::shared_ptr<Sharers> sharers = SharersIn(event.at.directory);
  if (!sharers) return;
  if (!event.is_made) return event.is_opened ? NoteOpen(*sharers, event.by.get()) : void();
  ++version_;
  if (!event.by || !event.by->job) return Spare(*sharers, Spared::kHoldsOthersFiles);
  AddSharer(*sharers, event.by->job);
  if (event.is_directory && !event.is_removed) PutDirectory(event.object, sharers);
}

void ObjectTable::ApplyRename(const ShmEvent& event) {
  NodeObject object =
      event.at.directory == top_ ? Take(event.at.name, event.object) : NodeObject{event.object};
  if (event.to.directory == top_) return RenameToTop(event, std::move(object));
  const std::shared_ptr<Sharers> sharers = SharersIn(event.to.directory);
  if (!sharers) return;
  ++version_;
  const bool is_from_inside = SharersIn(event.at.directory) == sharers;
  // What is in a directory that comes from elsewhere is on another object's account.
  const bool is_jobs_own_file =
      object.belongs_to_a_job() && !object.sharers && object.maker->job == sharers->owner;
  if (!event.by || !event.by->job || (!is_from_inside && !is_jobs_own_file))
    return Spare(*sharers, Spared::kHoldsOthersFiles);
  AddSharer(*sharers, event.by->job);
}

void ObjectTable::RenameToTop(const ShmEvent& event, NodeObject object) {
  const NodeObject* replaced = Find(event.to.name);
  if (!object.belongs_to_a_job() ||
      (replaced != nullptr && replaced->identity == object.identity)) {
    // Only a rescan can have put the same object there already, and it knows no maker.
    if (object.belongs_to_a_job()) Spare(SharersOf(object), Spared::kChangedUnseen);
  } else if (!event.by || event.by->job != object.maker->job) {
    Spare(SharersOf(object), Spared::kMovedByAnother);
  } else if (replaced == nullptr
                 ? lacks_names_
                 : !replaced->belongs_to_a_job() || replaced->maker->job != object.maker->job) {
    Spare(SharersOf(object), Spared::kReplacedAnother);
  } else if (replaced != nullptr && replaced->sharers) {
    for (const auto& job : replaced->sharers->others) AddSharer(SharersOf(object), job);
  }
  Put(event.to.name, std::move(object));
}

void ObjectTable::NoteOpen(Sharers& sharers, const Actor* opener) {
  if (opener != nullptr && opener->job && !IsTracker(*opener)) AddSharer(sharers, opener->job);
}

void ObjectTable::AddSharer(Sharers& sharers, const std::shared_ptr<JobCgroup>& job) {
  if (job == sharers.owner || sharers.spared != Spared::kNo ||
      std::ranges::count(sharers.others, job) > 0)
    return;
  ++version_;
  std::erase_if(sharers.others, [](const auto& other) { return other->HasEnded(kNever); });
  if (sharers.others.size() == kMostSharers) return Spare(sharers, Spared::kTooManyJobs);
  sharers.others.push_back(job);
}

void ObjectTable::Spare(Sharers& sharers, Spared why) {
  ++version_;
  if (sharers.spared == Spared::kNo) sharers = {.spared = why};
}

NodeObject ObjectTable::Take(const std::string& name, const Identity& identity) {
  const auto found = objects_.find(name);
  if (found == objects_.end() || found->second.identity != identity) return {identity};
  NodeObject object = std::move(found->second);
  objects_.erase(found);
  if (!object.maker) return object;
  ++version_;
  if (--makers_by_user_[object.maker->facts.uid] == 0)
    makers_by_user_.erase(object.maker->facts.uid);
  return object;
}

void ObjectTable::Put(const std::string& name, NodeObject object) {
  if (const NodeObject* replaced = Find(name)) {
    const Identity identity = replaced->identity;
    // A directory that is renamed over has no event of its own.
    if (identity != object.identity) directories_.erase(identity);
    (void)Take(name, identity);
  }
  if (objects_.size() >= limits_.names) {
    lacks_names_ = true;
    return;
  }
  const auto made =
      object.maker ? makers_by_user_.find(object.maker->facts.uid) : makers_by_user_.end();
  const bool is_over_limit =
      made != makers_by_user_.end() && made->second >= limits_.makers_for_a_user;
  if (is_over_limit || IsNamedAsState(name)) object = {object.identity};
  if (object.maker) {
    ++version_;
    ++makers_by_user_[object.maker->facts.uid];
  }
  if (object.belongs_to_a_job()) news_.names.push_back(name);
  objects_.emplace(name, std::move(object));
}

void ObjectTable::PutDirectory(const Identity& directory, const std::shared_ptr<Sharers>& sharers) {
  if (directories_.size() >= limits_.names) return Spare(*sharers, Spared::kChangedUnseen);
  directories_[directory] = sharers;
  news_.directories.push_back(directory);
}

std::unordered_map<std::string, NodeObject> ObjectTable::TakeAll() {
  ++version_;
  directories_.clear();
  makers_by_user_.clear();
  lacks_names_ = false;
  return std::exchange(objects_, {});
}

const NodeObject* ObjectTable::Find(const std::string& name) const {
  const auto found = objects_.find(name);
  return found != objects_.end() ? &found->second : nullptr;
}

std::shared_ptr<Sharers> ObjectTable::SharersIn(const Identity& directory) const {
  const auto found = directories_.find(directory);
  return found != directories_.end() && found->second->spared == Spared::kNo ? found->second
                                                                             : nullptr;
}

size_t ObjectTable::CountWithMaker() const {
  size_t count = 0;
  for (const auto& [uid, made] : makers_by_user_) count += made;
  return count;
}

}  // namespace shmwarden
