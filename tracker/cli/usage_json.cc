#include <algorithm>

#include "tracker/cli/advice.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/usage_output.h"

namespace shmwarden {
namespace {

JsonWriter& WriteSizes(JsonWriter& json, const Total& total) {
  json.Field("objects", total.objects)
      .Field("bytes", total.bytes)
      .Field("allocated", total.allocated);
  return total.is_estimate ? json.Field("estimated", true) : json;
}

// The age is in whole seconds since the last write.
JsonWriter& WriteShare(JsonWriter& json, const Share& share) {
  WriteSizes(json, share).Field("uid", share.uid);
  if (share.changed == SystemTime()) return json.Null("age");
  return json.Field("age", std::max<int64_t>((SystemNow() - share.changed) / 1s, 0));
}

JsonWriter& WriteParty(JsonWriter& json, const Item& item) {
  const Party party = PartyOf(item);
  if (party.pid == 0) return json;
  json.Field("pid", party.pid).Field("command", party.command).Fields(party.placement);
  return party.unit.empty() ? json : json.Field("unit", party.unit);
}

void WriteShares(JsonWriter& json, std::string_view key, const std::vector<Share>& shares,
                 const auto& write_rest) {
  json.Key(key).Open('[');
  for (const Share& share : shares) {
    write_rest(share, json.Open('{'));
    WriteShare(json, share).Close('}');
  }
  json.Close(']');
}

void WriteJobs(JsonWriter& json, const Usage& usage) {
  const auto tracked = [&](Grouping grouping) {
    return AddUp(usage, usage.shm, grouping, OnAccount(Account::kTracked));
  };
  WriteShares(
      json, "jobs", tracked(Grouping::kTrackersJob), [&](const Share& share, JsonWriter& row) {
        const JobView* job = usage.JobOf(*share.largest);
        row.Field("job", share.label).Field("command", MainCommandOf(usage, *share.largest));
        row.Field("orphaned", job != nullptr && job->orphaned)
            .Field("detached", job != nullptr && job->detached);
        row.Fields({PartyOf(*share.largest).placement.slurm_job});
      });
  WriteShares(json, "commands", tracked(Grouping::kCommand),
              [](const Share& share, JsonWriter& row) { row.Field("command", share.label); });
}

void WriteEntries(JsonWriter& json, std::string_view key, const Volume& volume) {
  std::vector<Share> entries;
  for (const Item& item : volume.items) {
    if (item.account != Account::kUntracked) continue;
    entries.emplace_back().Add(item);
    entries.back().uid = item.uid;
  }
  std::ranges::sort(entries, [](const Share& one, const Share& other) {
    return std::tie(other.allocated, other.bytes, one.largest->name) <
           std::tie(one.allocated, one.bytes, other.largest->name);
  });
  WriteShares(json, key, entries, [](const Share& share, JsonWriter& row) {
    WriteParty(row.Name(share.largest->name), *share.largest);
  });
}

void WriteViews(JsonWriter& json, const Usage& usage, const Volume& volume,
                std::optional<Grouping> by) {
  WriteShares(json, "patterns",
              AddUp(usage, volume, Grouping::kName, OnAccount(Account::kUntracked)),
              [](const Share& share, JsonWriter& row) {
                row.Name(share.label).TextOrNull("label", LabelOf(*share.largest));
              });
  WriteShares(
      json, "holders", AddUp(usage, volume, Grouping::kProcess, OnAccount(Account::kUnlinked)),
      [&](const Share& share, JsonWriter& row) {
        const JobView* job = usage.JobOf(*share.largest);
        WriteParty(row, *share.largest).TextOrNull("job", job != nullptr ? JobText(job->id) : "");
        std::vector<int32_t> pids;
        for (const Holder* holder : share.largest->holders) pids.push_back(holder->process.key.pid);
        WritePids(row, "pids", pids);
      });
  if (!by) return;
  WriteShares(json, "groups", AddUp(usage, volume, *by), [&](const Share& share, JsonWriter& row) {
    row.Name(by == Grouping::kUser ? NameOfUser(share.uid) : share.label);
    if (by == Grouping::kProcess) WriteParty(row, *share.largest);
    row.TextOrNull("note", DescribeShare(usage, share, *by));
  });
}

void WriteOtherVolume(JsonWriter& json, const Usage& usage, const Volume& volume,
                      std::optional<Grouping> by) {
  WriteSizes(json.Open('{').Field("type", volume.type).Field("title", volume.title),
             volume.TotalOf());
  if (volume.space)
    json.Field("size", volume.space->size)
        .Field("free", volume.space->free)
        .Field("unseen", volume.unseen);
  WriteEntries(json, "entries", volume);
  WriteViews(json, usage, volume, by);
  json.Close('}');
}

}  // namespace

void PrintUsageAsJson(const Usage& usage, std::optional<Grouping> by) {
  const Volume& shm = usage.shm;
  std::string text;
  JsonWriter json(text);
  json.Open('{')
      .Field("size", shm.space->size)
      .Field("used", shm.space->used())
      .Field("free", shm.space->free);
  json.Field("unexplained", shm.TotalOf(Account::kUnlinked).allocated +
                                shm.TotalOf(Account::kState).allocated + shm.unseen);
  for (const auto& [key, account] : {std::pair("tracked", Account::kTracked),
                                     {"untracked", Account::kUntracked},
                                     {"other_containers", Account::kInOtherContainer},
                                     {"unlinked", Account::kUnlinked},
                                     {"state", Account::kState}}) {
    WriteSizes(json.Key(key).Open('{'), shm.TotalOf(account)).Close('}');
  }
  WriteSizes(json.Field("unseen", shm.unseen).Key("elsewhere").Open('{'), usage.elsewhere)
      .Close('}');
  WriteJobs(json, usage);
  WriteEntries(json, "untracked_entries", shm);
  WriteViews(json, usage, shm, by);
  json.Key("other_memory").Open('[');
  for (const Volume& volume : usage.others) WriteOtherVolume(json, usage, volume, by);
  WriteTexts(json.Close(']'), "notes", ListBlindSpots(usage));
  json.TextOrNull("next", NextStep(usage)).Close('}');
  Print(text + '\n');
}

}  // namespace shmwarden
