#include "tracker/node/object_table.h"

#include <algorithm>

#include "common/base/check.h"
#include "schema/related_names.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

constexpr size_t kMostSharers = 256;
constexpr uint32_t kMostDirectoriesInOne = 200'000;

Sharers& SharersOf(NodeObject& object) {
  SHMWARDEN_CHECK(object.maker != nullptr);
  if (!object.sharers) object.sharers = std::make_shared<Sharers>(Sharers{object.maker->job});
  return *object.sharers;
}

// It opens files only to measure them or to ask who uses them, and may well be in some job's
// cgroup.
bool IsShmwarden(const Actor& process) { return process.facts.command.starts_with("shmwarden "); }

bool WorksForAJob(const std::shared_ptr<const Actor>& actor) {
  return actor && actor->spared == Spared::kNo;
}

// Without a job, any may have done it.
size_t HashOfVacated(const std::string& name, const JobCgroup* job) {
  return std::hash<std::string>()(name) + (job != nullptr ? job->inode() : 0);
}

// Whether a job may take its name, or its data, for its own.
bool IsDisposable(const NodeObject& object) {
  return object.belongs_to_a_job() && !object.maker->is_restored;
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
  if (event.is_directory && event.is_removed) {
    if (const std::shared_ptr<Sharers> sharers = SharersIn(event.object)) --sharers->directories;
    directories_.erase(event.object);
  }
  if (event.is_renamed) return ApplyRename(event);
  if (event.at.directory == top_) return ApplyAtTop(event);
  ApplyInside(event);
  if (event.is_made && !event.is_directory && !SharersIn(event.at.directory))
    older_data_.Add(HashOfIdentity()(event.object));
}

void ObjectTable::ApplyAtTop(const ShmEvent& event) {
  const std::string& name = event.at.name;
  if (event.is_removed) {
    if (!event.is_made || Find(name) != nullptr) NoteNameGoing(event, Take(name, event.object));
    // It may have been linked again, and a rename over it must not look as if the name was free.
    if (event.is_made && is_there_(name, event.object)) Put(name, {event.object});
  } else if (event.is_made) {
    NodeObject object{event.object, event.by};
    if (object.belongs_to_a_job() && MovesFiles(event.by->facts.command))
      Spare(SharersOf(object), Spared::kHoldsOlderData);
    SpareIfHeir(name, object);
    if (object.belongs_to_a_job() && IsLinkToOlderData(event))
      Spare(SharersOf(object), Spared::kHoldsOlderData);
    if (event.is_directory && object.belongs_to_a_job() && !IsNamedAsState(name)) {
      SharersOf(object);
      PutDirectory(event.object, object.sharers);
    }
    Put(name, std::move(object));
  } else if (const auto found = objects_.find(name); found != objects_.end()) {
    NodeObject& object = found->second;
    const bool is_news = object.identity == event.object && object.belongs_to_a_job() && event.by &&
                         event.by->job != object.maker->job;
    if (is_news) NoteUse(SharersOf(object), event);
  }
}

void ObjectTable::ApplyInside(const ShmEvent& event) {
  const std::shared_ptr<Sharers> sharers = SharersIn(event.at.directory);
  if (!sharers && event.is_removed && !event.is_made) SpareLinkTo(event.object);
  if (!sharers) return;
  if (!event.is_made) return NoteUse(*sharers, event);
  ++version_;
  if (!WorksForAJob(event.by)) return Spare(*sharers, Spared::kHoldsOthersFiles);
  if (MovesFiles(event.by->facts.command) || IsLinkToOlderData(event))
    return Spare(*sharers, Spared::kHoldsOlderData);
  AddSharer(*sharers, event.by->job);
  if (event.is_directory && !event.is_removed) PutDirectory(event.object, sharers);
}

void ObjectTable::ApplyRename(const ShmEvent& event) {
  NodeObject object{event.object};
  if (event.at.directory == top_) NoteNameGoing(event, object = Take(event.at.name, event.object));
  if (event.to.directory == top_) return RenameToTop(event, std::move(object));
  const std::shared_ptr<Sharers> sharers = SharersIn(event.to.directory);
  if (!sharers) return;
  ++version_;
  const bool is_from_inside = SharersIn(event.at.directory) == sharers;
  // What is in a directory that comes from elsewhere is on another object's account.
  const bool is_jobs_own_file =
      IsDisposable(object) && !object.sharers && object.maker->job == sharers->owner;
  if (!WorksForAJob(event.by) || (!is_from_inside && !is_jobs_own_file))
    return Spare(*sharers, Spared::kHoldsOthersFiles);
  AddSharer(*sharers, event.by->job);
}

void ObjectTable::RenameToTop(const ShmEvent& event, NodeObject object) {
  const NodeObject* replaced = Find(event.to.name);
  SpareIfHeir(event.to.name, object);
  if (!object.belongs_to_a_job()) return Put(event.to.name, std::move(object));
  const std::shared_ptr<JobCgroup>& job = object.maker->job;
  // Only a rescan can have put the same object there already.
  if (!IsDisposable(object) || (replaced != nullptr && replaced->identity == object.identity)) {
    Spare(SharersOf(object), Spared::kChangedUnseen);
  } else if (!event.by || event.by->job != job) {
    Spare(SharersOf(object), Spared::kMovedByAnother);
  } else if (replaced == nullptr ? lacks_names_
                                 : !IsDisposable(*replaced) || replaced->maker->job != job) {
    Spare(SharersOf(object), Spared::kReplacedAnother);
  } else if (replaced != nullptr && replaced->sharers) {
    for (const auto& other : replaced->sharers->others) AddSharer(SharersOf(object), other);
  }
  Put(event.to.name, std::move(object));
}

void ObjectTable::NoteNameGoing(const ShmEvent& event, const NodeObject& object) {
  if (IsDisposable(object) || (event.by && event.by->spared == Spared::kOutsideJobs)) return;
  vacated_.Add(HashOfVacated(event.at.name, event.by ? event.by->job.get() : nullptr));
  older_data_.Add(HashOfIdentity()(event.object));
}

bool ObjectTable::IsLinkToOlderData(const ShmEvent& create) const {
  const auto other = by_identity_.find(create.object);
  return (other != by_identity_.end() && !IsDisposable(*other->second)) ||
         older_data_.Has(HashOfIdentity()(create.object));
}

void ObjectTable::SpareLinkTo(const Identity& identity) {
  const auto link = by_identity_.find(identity);
  if (link != by_identity_.end() && link->second->belongs_to_a_job())
    Spare(SharersOf(*link->second), Spared::kHoldsOlderData);
}

bool ObjectTable::WasVacatedBy(const JobCgroup& job, const std::string& name) const {
  return vacated_.Has(HashOfVacated(name, &job)) || vacated_.Has(HashOfVacated(name, nullptr));
}

void ObjectTable::SpareIfHeir(const std::string& name, NodeObject& object) {
  if (!object.belongs_to_a_job()) return;
  const JobCgroup& job = *object.maker->job;
  if (WasVacatedBy(job, name)) return Spare(SharersOf(object), Spared::kReplacedAnother);
  for (const std::string& source : SourcesOf(name)) {
    // The kernel merges gzip's removal of the source into its open, which came before this create.
    const NodeObject* older = Find(source);
    if ((older != nullptr && !older->belongs_to_a_job()) || WasVacatedBy(job, source))
      return Spare(SharersOf(object), Spared::kHoldsOlderData);
  }
}

void ObjectTable::Keep(const std::string& name, uint32_t uid) {
  const auto found = objects_.find(name);
  if (found != objects_.end() && found->second.belongs_to_a_job() &&
      (uid == 0 || uid == found->second.maker->facts.uid))
    Spare(SharersOf(found->second), Spared::kKept);
}

void ObjectTable::NoteUse(Sharers& sharers, const ShmEvent& event) {
  if (!event.by || IsShmwarden(*event.by)) return;
  if (event.by->job) return AddSharer(sharers, event.by->job);
  if (event.is_written && event.by->spared != Spared::kGoneTooSoon)
    Spare(sharers, Spared::kWrittenByAnother);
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
  if (const auto indexed = by_identity_.find(identity);
      indexed != by_identity_.end() && indexed->second == &found->second)
    by_identity_.erase(indexed);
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
  NodeObject& put = objects_.emplace(name, std::move(object)).first->second;
  by_identity_[put.identity] = &put;
}

void ObjectTable::PutDirectory(const Identity& directory, const std::shared_ptr<Sharers>& sharers) {
  // One that was renamed over, or is in what has been spared, has had no event to take it out.
  if (directories_.size() > directories_when_pruned_ + kMostDirectoriesInOne / 4) {
    std::erase_if(directories_, [&](const auto& one) { return !SharersIn(one.first); });
    directories_when_pruned_ = directories_.size();
  }
  if (++sharers->directories > kMostDirectoriesInOne || directories_.size() >= limits_.names)
    return Spare(*sharers, Spared::kTooManyJobs);
  directories_[directory] = sharers;
}

std::unordered_map<std::string, NodeObject> ObjectTable::TakeAll() {
  ++version_;
  by_identity_.clear();
  directories_.clear();
  directories_when_pruned_ = 0;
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
  std::shared_ptr<Sharers> sharers = found != directories_.end() ? found->second.lock() : nullptr;
  return sharers && sharers->spared == Spared::kNo ? sharers : nullptr;
}

size_t ObjectTable::CountWithMaker() const {
  size_t count = 0;
  for (const auto& [uid, made] : makers_by_user_) count += made;
  return count;
}

}  // namespace shmwarden
