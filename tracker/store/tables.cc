#include "tracker/store/tables.h"

#include <algorithm>

#include "schema/journal_format.h"
#include "schema/stored_flags.h"

namespace shmwarden::tables {
namespace {

// The lifetime of an object that a rule reclaims. It reads as `job`, but a release that has no
// rules does not know the word, and so forgets the object and does not remove it too soon.
constexpr std::string_view kByRule = "ruled";
constexpr int kRulingShift = 16;

template <typename Enum>
Enum WordIn(Statement& row, const char* column, Result<Enum> (*parse)(std::string_view)) {
  const Result<Enum> word = parse(row.Get<std::string>(column));
  return word.ok() ? *word : Enum{};
}

// Release 0.1 fails on a column that it does not know, but reads only the lower half of a pid or
// an ending. So the two numbers of a placement ride in the upper halves of two such columns.
uint64_t Halves(uint32_t upper, int32_t lower) {
  return uint64_t{upper} << 32 | static_cast<uint32_t>(lower);
}

Placement PlacementIn(Statement& row, const char* job_column, const char* rank_column) {
  const auto upper = [&](const char* column) {
    return static_cast<uint32_t>(row.Get<uint64_t>(column) >> 32);
  };
  return Placement::FromStored(upper(job_column), upper(rank_column));
}

std::string BytesOf(const std::optional<op::Intend>& intent) {
  if (!intent) return "";
  journal::Buffer buffer;
  return {buffer.data(), journal::EncodeIntent(*intent, buffer)};
}

}  // namespace

const char* const Jobs::kSelect = "SELECT id, command, flags FROM jobs ORDER BY id";
const char* const Jobs::kPut =
    "REPLACE INTO jobs (id, command, flags) VALUES (:id, :command, :flags)";

JobRow Jobs::Read(Statement& row) {
  JobRow job{.id = row.Get<JobId>("id"), .command = row.Get<std::string>("command")};
  const auto flags = row.Get<uint16_t>("flags");
  job.whole_tree = stored::Has(flags, stored::kWholeTree);
  job.kill_orphans = stored::Has(flags, stored::kKillOrphans);
  job.ended = stored::Has(flags, stored::kJobEnded);
  job.has_no_file = stored::Has(flags, stored::kHasNoFile);
  job.has_lines = stored::Has(flags, stored::kHasLines);
  job.outlives_file = stored::Has(flags, stored::kOutlivesFile);
  job.is_run = stored::Has(flags, stored::kIsRun);
  job.main_succeeded = stored::Has(flags, stored::kMainSucceeded);
  return job;
}

Status Jobs::Put(Statement& put, const JobRow& job) {
  const int flags = stored::Bit(job.whole_tree, stored::kWholeTree) |
                    stored::Bit(job.kill_orphans, stored::kKillOrphans) |
                    stored::Bit(job.ended, stored::kJobEnded) |
                    stored::Bit(job.has_no_file, stored::kHasNoFile) |
                    stored::Bit(job.has_lines, stored::kHasLines) |
                    stored::Bit(job.outlives_file, stored::kOutlivesFile) |
                    stored::Bit(job.is_run, stored::kIsRun) |
                    stored::Bit(job.main_succeeded, stored::kMainSucceeded);
  return put.Run(With(":id", job.id), With(":command", Blob{job.command}), With(":flags", flags));
}

const char* const Processes::kSelect =
    "SELECT id, pid, start, command, job, image, run, ending, intent FROM processes ORDER BY id";
const char* const Processes::kPut =
    "REPLACE INTO processes (id, pid, start, command, job, image, run, ending, intent)"
    " VALUES (:id, :pid, :start, :command, :job, :image, :run, :ending, :intent)";

ProcessRow Processes::Read(Statement& row) {
  ProcessRow process{.id = row.Get<RowId>("id"),
                     .key = {row.Get<int32_t>("pid"), row.Get<uint64_t>("start")},
                     .command = row.Get<std::string>("command"),
                     .job_id = row.Get<JobId>("job"),
                     .image = row.Get<uint64_t>("image"),
                     .run = row.Get<uint64_t>("run"),
                     .ending = row.Get<Ending>("ending"),
                     .intent = journal::DecodeIntent(row.Get<std::string>("intent")),
                     .placement = PlacementIn(row, "pid", "ending")};
  if (process.ending > Ending::kExec) process.ending = Ending::kNone;
  return process;
}

Status Processes::Put(Statement& put, const ProcessRow& process) {
  return put.Run(
      With(":id", process.id), With(":pid", Halves(process.placement.slurm_job, process.key.pid)),
      With(":start", process.key.start), With(":command", Blob{process.command}),
      With(":job", process.job_id), With(":image", process.image), With(":run", process.run),
      With(":ending", Halves(process.placement.stored_rank(), static_cast<int>(process.ending))),
      With(":intent", Blob{BytesOf(process.intent)}));
}

const char* const Resources::kSelect =
    "SELECT id, kind, name, identity, owner, job, lifetime, kept, flags, count, registered, origin"
    " FROM resources ORDER BY id";
const char* const Resources::kPut =
    "REPLACE INTO resources"
    " (id, kind, name, identity, owner, job, lifetime, kept, flags, count, registered, origin)"
    " VALUES (:id, :kind, :name, :identity, :owner, :job, :lifetime, :kept, :flags, :count,"
    " :registered, :origin)";

ResourceRow Resources::Read(Statement& row) {
  ResourceRow resource;
  resource.id = row.Get<RowId>("id");
  resource.kind = WordIn(row, "kind", ParseKind);
  resource.name = row.Get<std::string>("name");
  const auto identity = row.Get<std::string>("identity");
  resource.identity = ParseIdentity(identity).value_or(Identity{});
  resource.owner_id = row.Get<RowId>("owner");
  resource.job_id = row.Get<JobId>("job");
  const Lifetime lifetime = row.Get<std::string>("lifetime") == kByRule
                                ? Lifetime::kJob
                                : WordIn(row, "lifetime", ParseLifetime);
  const auto kept = row.Get<int64_t>("kept");
  resource.kept = kept != 0;
  if (kept > 1) resource.doubt = static_cast<Doubt>(std::min<int64_t>(kept - 1, UINT8_MAX));
  const auto bits = row.Get<uint32_t>("flags");
  const auto flags = static_cast<uint16_t>(bits);
  resource.terms = stored::TermsOf(lifetime, flags);
  resource.terms.ruling = stored::RulingOf(static_cast<uint16_t>(bits >> kRulingShift));
  resource.made = stored::Has(flags, stored::kMade);
  resource.abandoned = stored::Has(flags, stored::kAbandoned);
  resource.left = stored::Has(flags, stored::kLeft);
  resource.count = row.Get<uint32_t>("count");
  resource.registered = row.Get<SystemTime>("registered");
  resource.origin = row.Get<std::string>("origin");
  if (lifetime == Lifetime::kDefault || resource.identity.known() == identity.empty() ||
      !IsNormalized(resource.kind, resource.name)) {
    resource.kind = Kind::kNone;
  }
  return resource;
}

Status Resources::Put(Statement& put, const ResourceRow& resource) {
  const int flags = stored::FlagsOf(resource.terms) | stored::Bit(resource.made, stored::kMade) |
                    stored::Bit(resource.abandoned, stored::kAbandoned) |
                    stored::Bit(resource.left, stored::kLeft) |
                    stored::BitsOf(resource.terms.ruling) << kRulingShift;
  const bool is_by_rule = resource.terms.ruling && !resource.kept;
  // Release 0.1 takes any number but 0 for "kept", so the column can also hold the doubt.
  const int kept = resource.kept ? 1 + static_cast<int>(resource.doubt) : 0;
  return put.Run(With(":id", resource.id), With(":kind", NameOf(resource.kind)),
                 With(":name", Blob{resource.name}), With(":identity", ToText(resource.identity)),
                 With(":owner", resource.owner_id), With(":job", resource.job_id),
                 With(":lifetime", is_by_rule ? kByRule : NameOf(resource.terms.lifetime)),
                 With(":kept", kept), With(":flags", flags), With(":count", resource.count),
                 With(":registered", resource.registered), With(":origin", Blob{resource.origin}));
}

const char* const Holds::kSelect = "SELECT process, resource, count FROM holds";
const char* const Holds::kPut =
    "REPLACE INTO holds (process, resource, count) VALUES (:process, :resource, :count)";

HoldRow Holds::Read(Statement& row) {
  return {row.Get<RowId>("process"), row.Get<RowId>("resource"), row.Get<uint32_t>("count")};
}

Status Holds::Put(Statement& put, const HoldRow& hold) {
  return put.Run(With(":process", hold.process_id), With(":resource", hold.resource_id),
                 With(":count", hold.count));
}

const char* const History::kSelect =
    "SELECT id, time, kind, name, bytes, owner_pid, owner_command, job, run, lifetime, cause,"
    " cause_pid, origin FROM history"
    " WHERE id > :after AND time >= :since AND :kind IN ('', kind) AND :name IN (x'', name)"
    " AND :run IN (0, run) ORDER BY id LIMIT :limit";
const char* const History::kPut =
    "INSERT INTO history (time, kind, name, bytes, owner_pid, owner_command, job, run, lifetime,"
    " cause, cause_pid, origin)"
    " VALUES (:time, :kind, :name, :bytes, :owner_pid, :owner_command, :job, :run, :lifetime,"
    " :cause, :cause_pid, :origin)";

HistoryRow History::Read(Statement& row) {
  return {.id = row.Get<RowId>("id"),
          .time = row.Get<SystemTime>("time"),
          .kind = WordIn(row, "kind", ParseKind),
          .name = row.Get<std::string>("name"),
          .bytes = row.Get<uint64_t>("bytes"),
          .owner_pid = row.Get<int32_t>("owner_pid"),
          .owner_command = row.Get<std::string>("owner_command"),
          .job = row.Get<JobId>("job"),
          .run = row.Get<uint64_t>("run"),
          .lifetime = WordIn(row, "lifetime", ParseLifetime),
          .cause = WordIn(row, "cause", ParseCause),
          .cause_pid = row.Get<int32_t>("cause_pid"),
          .origin = row.Get<std::string>("origin"),
          .placement = PlacementIn(row, "owner_pid", "cause_pid")};
}

Status History::Put(Statement& put, const HistoryRow& entry) {
  return put.Run(With(":time", entry.time), With(":kind", NameOf(entry.kind)),
                 With(":name", Blob{entry.name}), With(":bytes", entry.bytes),
                 With(":owner_pid", Halves(entry.placement.slurm_job, entry.owner_pid)),
                 With(":owner_command", Blob{entry.owner_command}), With(":job", entry.job),
                 With(":run", entry.run), With(":lifetime", NameOf(entry.lifetime)),
                 With(":cause", NameOf(entry.cause)),
                 With(":cause_pid", Halves(entry.placement.stored_rank(), entry.cause_pid)),
                 With(":origin", Blob{entry.origin}));
}

}  // namespace shmwarden::tables
