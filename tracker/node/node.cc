#include "tracker/node/node.h"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/sys/process.h"
#include "tracker/node/directory.h"
#include "tracker/node/rescan.h"
#include "tracker/node/saved_table.h"

namespace shmwarden {
namespace {

constexpr Duration kNodeTickPeriod = 250ms;
// Work that grows with the table is followed by a rest that is so many times as long.
constexpr int kRestAfterSave = 50;
constexpr int kRestAfterRescan = 4;
constexpr size_t kLongestAnswer = size_t{32} << 20;

MakerView ViewOf(const Actor& maker) {
  return {.maker = maker.facts, .job_goes_on = maker.job && !maker.job->HasEnded(kNever)};
}

std::string ListMakers(const ObjectTable& table, uint32_t uid) {
  std::unordered_map<const Actor*, MakerView> views;
  size_t bytes = 0;
  for (const auto& [name, object] : table.all()) {
    if (!object.maker || (uid != 0 && object.maker->facts.uid != uid)) continue;
    const auto [view, is_new] = views.try_emplace(object.maker.get());
    if (is_new) view->second = ViewOf(*object.maker);
    view->second.names.push_back(name);
    bytes += name.size() + (is_new ? 2 * kLongestCommand : 0);
    if (bytes > kLongestAnswer) break;
  }
  std::string text;
  for (const auto& [maker, view] : views) text += ToLine(view);
  return bytes > kLongestAnswer ? text : text + '\n';
}

}  // namespace

Node::Node(const NodeOptions& options, ShmWatch watch)
    : watch_(std::make_shared<const ShmWatch>(std::move(watch))),
      cgroups_(std::make_shared<JobCgroups>(options.cgroups)),
      table_(watch_->top(), std::bind_front(&Node::IsThere, this), {}),
      reclaimer_(options.reclaim, table_, *cgroups_) {}

Result<std::unique_ptr<Node>> Node::Open(const NodeOptions& options) {
  // Who uses an object, and what happens inside it, matter only to whether it may go.
  Result<ShmWatch> watch =
      ShmWatch::Start(options.cgroups.empty() ? ShmWatch::kTopNames : ShmWatch::kAllUse);
  SHMWARDEN_TRY(watch);
  if (ReadLink("/proc/self") != std::to_string(getpid()))
    return Error{kUnavailable, "node needs a /proc of its own pid namespace; mount one"};
  std::unique_ptr<Node> node(new Node(options, std::move(*watch)));
  SHMWARDEN_TRY(node->EnterDirectory());
  node->intake_.emplace(node->watch_, node->cgroups_);
  node->Load();
  return node;
}

Status Node::EnterDirectory() {
  Result<OwnedDir> directory = MakeNodeDirectory();
  SHMWARDEN_TRY(directory);
  lock_ = Fd();
  lock_ = directory->OpenFile(node_file::kLock, O_RDWR | O_CREAT);
  if (!lock_) return SystemError("cannot make " + Quoted(directory->PathOf(node_file::kLock)));
  if (LockFile(lock_.get(), LockMode::kExclusive, 1s) != LockOutcome::kTaken)
    return Error{kAlreadyOwned,
                 "another `shmwarden node` watches this /dev/shm; stop that one first"};
  directory_ = std::move(*directory);
  return server_.Listen(*directory_);
}

void Node::Load() {
  SavedTable saved(*directory_, *cgroups_);
  Rescan(watch_->shm(), saved.whole_until(), std::bind_front(&SavedTable::Recall, &saved), table_);
  LogInfo(fmt::format("started; /dev/shm has {} names, {} of them with a known maker",
                      table_.all().size(), table_.CountWithMaker()));
}

bool Node::IsThere(const std::string& name, const Identity& identity) const {
  return reclaimer_.reclaims() && watch_->IsThere(name, identity);
}

SystemTime Node::WholeUntil() const { return SystemNow() - (SteadyNow() - whole_until_); }

Status Node::Run(const Fd& stop, const std::function<void()>& at_each_tick) {
  SteadyTime next_tick = SteadyNow();
  for (bool has_more = false;;) {
    std::vector<pollfd> wanted{{stop.get(), POLLIN, 0}, {intake_->wake_fd(), POLLIN, 0}};
    for (const int output : reclaimer_.outputs()) wanted.push_back({output, POLLIN, 0});
    server_.AddTo(wanted);
    poll(wanted.data(), wanted.size(), has_more ? 0 : MillisecondsUntil(next_tick));
    TakeEvents();
    if (wanted[0].revents != 0) break;
    has_more = server_.Serve(std::bind_front(&Node::Answer, this));
    reclaimer_.AdvanceTasks();
    if (SteadyNow() < next_tick) continue;
    SHMWARDEN_TRY(Tick());
    at_each_tick();
    next_tick = SteadyNow() + kNodeTickPeriod;
  }
  Save();
  directory_->RemoveFile(node_file::kSocket);
  return {};
}

void Node::TakeEvents() {
  const EventIntake::Batch batch = intake_->Take();
  // After a gap the table may lack a name, and a rename over it would look harmless.
  has_gaps_ |= batch.has_gaps;
  for (const ShmEvent& event : batch.events) {
    if (!has_gaps_ || !event.is_renamed) table_.Apply(event);
  }
  if (has_gaps_ && SteadyNow() >= next_rescan_) {
    const SteadyTime began = SteadyNow();
    const auto before = table_.TakeAll();
    const auto recall = [&](const std::string& name, const Identity&) {
      const auto found = before.find(name);
      return found != before.end() ? &found->second : nullptr;
    };
    Rescan(watch_->shm(), WholeUntil(), recall, table_);
    next_rescan_ = SteadyNow() + std::max<Duration>((SteadyNow() - began) * kRestAfterRescan, 1s);
    has_gaps_ = false;
    ++rescans_;
    LogWarning(
        "events were lost, so /dev/shm was read again; what they were about has no known maker");
  }
  if (!has_gaps_) whole_until_ = batch.whole_until;
}

Status Node::Tick() {
  MoveToUsualName(*directory_);
  if (!directory_->IsAtItsPath() || !directory_->HasAs(node_file::kLock, lock_.get()) ||
      !directory_->Has(node_file::kSocket)) {
    // /dev/shm may be out of inodes, and that is when we are needed.
    Status entered = EnterDirectory();
    if (entered.Is(EBUSY)) return entered;
    saved_version_ = 0;
  }
  if (!has_gaps_) reclaimer_.Tick(whole_until_);
  if (SteadyNow() >= next_save_) Save();
  return {};
}

void Node::Save() {
  if (table_.version() == saved_version_) return;
  const SteadyTime began = SteadyNow();
  const Status saved = SaveTable(table_, WholeUntil(), *directory_);
  if (saved.ok()) saved_version_ = table_.version();
  if (std::exchange(has_warned_of_saving_, !saved.ok()) == false && !saved.ok())
    LogWarning(saved.error().message);
  malloc_trim(0);
  next_save_ = SteadyNow() + (SteadyNow() - began) * kRestAfterSave;
}

std::string Node::Answer(uint32_t uid, const NodeQuestion& question) {
  NodeStatus status{getpid(), NamespaceId("pid"), reclaimer_.reclaims()};
  if (uid == 0) {
    status.objects = table_.all().size();
    status.without_maker = status.objects - table_.CountWithMaker();
    status.rescans = rescans_;
    status.reclaimed = reclaimer_.reclaimed();
    status.reclaimed_bytes = reclaimer_.reclaimed_bytes();
  }
  if (question.about == NodeQuestion::kKeep) table_.Keep(question.name, uid);
  if (question.about == NodeQuestion::kAllNames) return ToLine(status) + ListMakers(table_, uid);
  const NodeObject* object =
      question.about == NodeQuestion::kOneName ? table_.Find(question.name) : nullptr;
  if (object == nullptr || !object->maker || (uid != 0 && object->maker->facts.uid != uid))
    return ToLine(status) + '\n';
  MakerView view = ViewOf(*object->maker);
  view.names = {question.name};
  view.identity = object->identity;
  reclaimer_.AddOutlook(question.name, *object, view);
  return ToLine(status) + ToLine(view) + '\n';
}

}  // namespace shmwarden
