#include "tracker/cli/story.h"

#include <algorithm>

#include "libclient/posix/objects.h"
#include "schema/text.h"
#include "tracker/cli/values.h"

namespace shmwarden {
namespace {

// All that the user could mean: "frames", "/frames", "/dev/shm/frames", a path or a key.
std::vector<ObjectName> Readings(const std::string& typed) {
  std::vector<ObjectName> readings;
  const auto add = [&](Kind kind, const std::string& name) {
    const Result<std::string> resolved = ResolveName(kind, name);
    if (!resolved.ok()) return;
    const auto same = [&](const ObjectName& one) {
      return one.kind == kind && one.name == *resolved;
    };
    if (std::ranges::none_of(readings, same)) readings.push_back({kind, *resolved});
  };
  const bool is_leaf = typed.find('/', 1) == std::string::npos;
  const std::string in_shm = is_leaf ? Concat(kShmDirectory, '/', LeafOf("/" + typed)) : typed;
  for (const std::string& path : {in_shm, typed}) {
    const Result<std::string> resolved = ResolveName(Kind::kFile, path);
    if (resolved.ok()) add(NameOfPath(*resolved).kind, NameOfPath(*resolved).name);
    add(Kind::kFile, path);
    add(Kind::kDir, path);
  }
  for (const Kind kind : {Kind::kSem, Kind::kSysvShm, Kind::kSysvSem}) add(kind, typed);
  return readings;
}

Result<Story> Investigate(Remote& remote, const Neighbours& neighbours, const ObjectName& object) {
  Story story{object};
  const Message filter{.kind = object.kind, .name = object.name};
  const auto resources = remote.Resources(filter);
  const auto history = remote.History(filter);
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(history);
  if (!history->empty()) story.last_removal = history->back();
  if (!resources->empty()) story.resource = resources->front();
  for (const ResourceView& theirs : neighbours.resources) {
    if (story.resource || theirs.kind != object.kind || theirs.name != object.name) continue;
    story.resource = theirs;
    story.in_other_container = true;
  }
  if (IsSysv(object.kind)) {
    const Result<ObjectFacts> facts = Inspect(object.kind, object.name);
    if (facts.ok())
      story.entry = {object.kind, object.name, facts->bytes, facts->bytes, facts->uid, facts->born};
    return story;
  }
  const std::string path = PathOf(object.kind, object.name);
  if (Inspect(object.kind, object.name).ok()) story.entry = Examine(path);
  if (story.entry && story.entry->kind != object.kind && !story.resource) story.entry.reset();
  if (story.entry) story.users = FindUsers(path);
  return story;
}

Error NothingKnown(Remote& remote, const std::string& typed) {
  std::vector<std::string> names = List(std::string(kShmDirectory));
  if (const auto history = remote.History(); history.ok()) {
    for (const HistoryRow& row : *history) names.push_back(LeafOf("/" + row.name));
  }
  return {kNotFound, Concat("nothing named ", Quoted(typed), " exists or is in the history",
                            DidYouMean(LeafOf("/" + typed), names))};
}

}  // namespace

Result<Story> FindStory(Remote& remote, const std::string& typed) {
  const Neighbours neighbours = AskNeighbours();
  std::vector<Story> stories;
  for (const ObjectName& object : Readings(typed)) {
    Result<Story> story = Investigate(remote, neighbours, object);
    SHMWARDEN_TRY(story);
    if (story->resource || story->entry || story->last_removal)
      stories.push_back(std::move(*story));
  }
  if (stories.empty()) return NothingKnown(remote, typed);
  // What is tracked comes first, then what exists, then what has gone.
  return *std::ranges::max_element(stories, {}, [](const Story& story) {
    return std::pair(story.resource.has_value(), story.entry.has_value());
  });
}

}  // namespace shmwarden
