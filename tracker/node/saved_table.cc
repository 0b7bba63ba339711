#include "tracker/node/saved_table.h"

#include <unistd.h>

#include <map>

#include "common/sys/process.h"
#include "schema/json_reader.h"
#include "tracker/machine/listing.h"
#include "tracker/node/directory.h"

namespace shmwarden {
namespace {

constexpr int kSavedFormat = 1;
constexpr uint64_t kShmBytesForEachSaved = 64;
constexpr uint64_t kMostSavedBytes = uint64_t{64} << 20;
constexpr size_t kHashesOnALine = 1000;

uint64_t HashOfObject(const std::string& name, const Identity& identity) {
  return Hash(name, identity.high * 31 + identity.low);
}

// Pids and the paths of cgroups mean something else in another namespace.
std::string Viewpoint() {
  return Concat(NamespaceId("pid"), ' ', NamespaceId("cgroup"), ' ', NamespaceId("time"));
}

void WriteCgroup(JsonWriter& json, const JobCgroup& cgroup) {
  json.Open('{').Field("hierarchy", cgroup.place().hierarchy).Name(cgroup.place().path);
  json.Field("inode", cgroup.inode()).Close('}');
}

std::string LineFor(const NodeObject& object, std::span<const uint64_t> hashes) {
  std::string line;
  JsonWriter json(line);
  WriteFields(json.Open('{'), object.maker->facts)
      .Field("spared", static_cast<int>(object.spared()));
  json.Field("is_shared", object.sharers != nullptr).Key("cgroups").Open('[');
  if (object.belongs_to_a_job()) WriteCgroup(json, *object.maker->job);
  if (object.belongs_to_a_job() && object.sharers) {
    for (const auto& other : object.sharers->others) WriteCgroup(json, *other);
  }
  json.Close(']').Key("objects").Open('[');
  for (const uint64_t hash : hashes) json.Value(Hex(hash));
  json.Close(']').Close('}');
  return line + '\n';
}

std::string TextOfTable(const ObjectTable& table, SystemTime whole_until, size_t most_bytes) {
  std::string text;
  JsonWriter json(text);
  json.Open('{').Field("format", kSavedFormat).Field("viewpoint", Viewpoint());
  json.Time("whole_until", whole_until).Close('}');
  text += '\n';
  std::map<std::pair<const Actor*, const Sharers*>,
           std::pair<const NodeObject*, std::vector<uint64_t>>>
      alike;
  for (const auto& [name, object] : table.all()) {
    if (!object.maker) continue;
    auto& [example, hashes] = alike[{object.maker.get(), object.sharers.get()}];
    example = &object;
    hashes.push_back(HashOfObject(name, object.identity));
  }
  // Each maker gets a line before any gets a second, so one with many files crowds out nobody.
  for (size_t first = 0; !alike.empty(); first += kHashesOnALine) {
    for (const auto& [key, group] : alike) {
      const auto rest = std::span(group.second).subspan(first);
      const std::string line =
          LineFor(*group.first, rest.first(std::min(rest.size(), kHashesOnALine)));
      if (text.size() + line.size() > most_bytes) return text;
      text += line;
    }
    std::erase_if(
        alike, [&](const auto& one) { return one.second.second.size() <= first + kHashesOnALine; });
  }
  return text;
}

NodeObject ReadSavedObject(JsonReader& fields, JobCgroups& cgroups) {
  Actor maker{ReadMakerFacts(fields), nullptr, static_cast<Spared>(fields.Count<uint8_t>("spared")),
              true};
  const auto jobs = fields.Objects("cgroups", [&](JsonReader cgroup) {
    return cgroups.Restore({cgroup.Text("hierarchy"), cgroup.Name()},
                           cgroup.Count<uint64_t>("inode"), maker.facts.uid);
  });
  if (maker.spared == Spared::kNo && (jobs.empty() || std::ranges::count(jobs, nullptr) > 0))
    maker.spared = Spared::kOutsideJobs;
  if (maker.spared != Spared::kNo)
    return {.maker = std::make_shared<const Actor>(std::move(maker))};
  maker.job = jobs[0];
  const Sharers sharers{jobs[0], {jobs.begin() + 1, jobs.end()}};
  return {.maker = std::make_shared<const Actor>(std::move(maker)),
          .sharers = fields.Boolean("is_shared") ? std::make_shared<Sharers>(sharers) : nullptr};
}

}  // namespace

Status SaveTable(const ObjectTable& table, SystemTime whole_until, const OwnedDir& directory) {
  const std::string text = TextOfTable(
      table, whole_until, std::min(FreeSpaceInShm().size / kShmBytesForEachSaved, kMostSavedBytes));
  const Fd draft = directory.OpenFile(node_file::kDraft, O_WRONLY | O_CREAT | O_TRUNC);
  errno = draft ? ENOSPC : errno;
  if (draft && write(draft.get(), text.data(), text.size()) == std::ssize(text) &&
      directory.Rename(node_file::kDraft, node_file::kRecords)) {
    return {};
  }
  const Error failure = SystemError("cannot save the makers");
  directory.RemoveFile(node_file::kDraft);
  return failure;
}

SavedTable::SavedTable(const OwnedDir& directory, JobCgroups& cgroups) {
  const Fd file = directory.OpenFile(node_file::kRecords, O_RDONLY);
  const std::string text = file ? ReadAll(file.get(), kMostSavedBytes).value_or("") : "";
  const std::vector<std::string_view> lines = Split(text, '\n');
  const ParsedJson head(lines[0]);
  JsonReader about(head);
  if (about.Count<int>("format") != kSavedFormat || about.Text("viewpoint") != Viewpoint()) return;
  whole_until_ = about.Time("whole_until");
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const ParsedJson json(line);
    JsonReader fields(json);
    const NodeObject object = ReadSavedObject(fields, cgroups);
    for (const std::string& hash : fields.Texts("objects"))
      objects_[ParseNumber<uint64_t>(hash, 16).value_or(0)] = object;
  }
}

const NodeObject* SavedTable::Recall(const std::string& name, const Identity& identity) {
  const auto found = objects_.find(HashOfObject(name, identity));
  if (found == objects_.end()) return nullptr;
  found->second.identity = identity;
  return &found->second;
}

}  // namespace shmwarden
