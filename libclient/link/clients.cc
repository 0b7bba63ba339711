#include "libclient/link/clients.h"

#include <algorithm>
#include <memory>

namespace shmwarden {

void Clients::FollowUser() {
  const std::optional<uid_t> former = current_->user();
  if (!began_as_root_ || !former) return;
  const uid_t user = geteuid();
  if (user == former || user == refused_user_) return;
  const auto known = std::ranges::find(others_, user, &Client::user);
  if (known != others_.end()) return std::swap(*known, current_);
  others_.reserve(others_.size() + 1);
  if (Client* next = StartAnother()) return others_.push_back(std::exchange(current_, next));
  refused_user_ = user;
}

Client* Clients::StartAnother() {
  auto next = std::make_unique<Client>();
  if (current_->job() != 0) {
    const Result<int> job = current_->JobDescriptorForWorkers();
    if (!job.ok() || !next->JoinJob(*job).ok()) return nullptr;
  }
  return next->Start().ok() ? next.release() : nullptr;
}

Status Clients::SendToAll(const Change& change) {
  for (Client* other : others_) (void)other->Send(change);
  return current_->Send(change);
}

Result<int> Clients::JobDescriptorForWorkers() {
  // A new job's file must be where this process can still make one.
  if (current_->job() == 0) FollowUser();
  Result<int> fd = current_->JobDescriptorForWorkers();
  for (Client* other : others_) {
    if (fd.ok() && other->job() != current_->job()) (void)other->JoinJob(*fd);
  }
  return fd;
}

Status Clients::JoinJob(int fd) {
  for (Client* other : others_) (void)other->JoinJob(fd);
  return current_->JoinJob(fd);
}

void Clients::SwitchOff() noexcept {
  for (Client* other : others_) other->SwitchOff();
  current_->SwitchOff();
}

// The child owns nothing yet, so one client will do.
void Clients::AfterFork() {
  for (Client* other : others_) other->AfterFork();
  others_.clear();
  refused_user_.reset();
  current_->AfterFork();
}

}  // namespace shmwarden
