#include "tracker/cli/run_start.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/installation.h"
#include "common/sys/settings.h"
#include "libclient/launch/handover.h"
#include "libclient/link/session.h"
#include "libclient/seen/claims.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/program.h"
#include "tracker/cli/run_rules.h"

namespace shmwarden {
namespace {

// A socket's path has room for 107 bytes, and libraries add up to 45 to their TMPDIR.
constexpr size_t kLongestTmpdirParent = 50;
constexpr std::array kFlagsForARun{"--native", "--files", "--reclaim", "--keep", "--tmpdir"};

bool HasFlagsForARun(const Arguments& arguments) {
  return std::ranges::any_of(kFlagsForARun, [&](const char* flag) { return arguments.Has(flag); });
}

// The file of the run that this command is itself under, or "".
std::string OuterRunFile() {
  const char* file =
      settings::kRunFile.IsSet() ? settings::kRunFile.Get() : settings::kJobFile.Get();
  return *file != '\0' && Exists(file) ? file : "";
}

// Whether the run in the environment has a flag that reclaims. Release 0.1 passes no rules.
bool ReclaimsByFlag() {
  return !settings::kRunFile.IsSet() ||
         std::ranges::any_of(DecodeRules(settings::kRules.Get()), &Rule::IsFlagToReclaim);
}

Result<std::string> FindLibraryToPreload() {
  Result<std::string> library = FindPreloadLibrary();
  if (!library.ok() || library->find_first_of(": ") == std::string::npos) return library;
  return Error{
      kUnavailable,
      fmt::format("LD_PRELOAD cannot hold {}; install shmwarden in a path with no space or colon",
                  Quoted(*library))};
}

Result<JobId> OpenWholeTree(const std::string& library) {
  const Result<int> job_file = Session()->OpenTreeJob();
  SHMWARDEN_TRY(job_file);
  fcntl(*job_file, F_SETFD, 0);
  const JobId job = Session()->job();
  const std::string path = ReadLink(ProcPath(*job_file)).value_or("");
  settings::kJob.Set(JobText(job).c_str());
  settings::kJobFile.Set(path.c_str());
  settings::kRunFile.Set(path.c_str());
  Prepend(settings::kPreload, library);
  return job;
}

// It starts no tracker: the first process that has something to report does.
Result<JobId> OpenPlainRun() {
  Result<JobFile> file = JobFile::Create(StatePlace::OfThisProcess(), JobFileMode::kOfARun);
  SHMWARDEN_TRY(file);
  // Its lock must last until the exec.
  static std::optional<JobFile> held;
  held = std::move(*file);
  const Result<int> fd = held->Descriptor();
  SHMWARDEN_TRY(fd);
  settings::kRunFile.Set(ReadLink(ProcPath(*fd)).value_or("").c_str());
  return held->id();
}

Result<std::string> MakeTmpdir(JobId run) {
  const std::string usual = RealPath(settings::kTemporary.Get()).value_or("");
  const bool fits = !usual.empty() && usual.size() <= kLongestTmpdirParent &&
                    access(usual.c_str(), W_OK | X_OK) == 0;
  std::string path = (fits ? usual : RealPath("/tmp").value_or("/tmp")) + "/run-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return SystemError("cannot make " + Quoted(path));
  const Status sent = Session()->Send(
      op::Register{.object = {Kind::kDir, path},
                   .identity = DirOps().Identify(path).identity,
                   .terms = {.lifetime = Lifetime::kJob,
                             .seen = true,
                             .ruling = {.fate = Fate::kWithRun, .is_excused = true}},
                   .made = true,
                   .run = run});
  if (!sent.ok()) rmdir(path.c_str());
  SHMWARDEN_TRY(sent);
  settings::kTemporary.Set(path.c_str());
  return path;
}

Status OpenRun(const Arguments& arguments, const Result<std::string>& library) {
  if (IsNative(arguments)) SHMWARDEN_TRY(library);
  const Result<JobId> run = IsNative(arguments) ? OpenWholeTree(*library) : OpenPlainRun();
  SHMWARDEN_TRY(run);
  const Result<std::string> tmpdir = arguments.Has("--tmpdir") ? MakeTmpdir(*run) : std::string();
  if (!tmpdir.ok()) Complain("warning: running without --tmpdir: " + tmpdir.error().message);
  const std::vector<Rule> rules = GatherRules(arguments, tmpdir.ok() ? *tmpdir : "");
  ExportRules(rules);
  const Result<OwnedDir> jobs = Session()->place().OpenChild(state_file::kJobs);
  if (jobs.ok() && !rules.empty()) StartNotes(*jobs, *run);
  return {};
}

// A plain run says nothing of what it has to do without. If that is the tracker, the shim will.
void WarnOfWhatIsLeftOut(const Arguments& arguments, const Error& why) {
  for (const char* flag : kFlagsForARun) {
    if (arguments.Has(flag))
      Complain(fmt::format("warning: running without {}: {}", flag, why.message));
  }
}

}  // namespace

int StartRun(const Arguments& arguments) {
  if (settings::IsSwitchedOff()) return Exec(arguments.program);
  StandPreloadAside(/*from_exec_too=*/true);
  const bool preloads = !arguments.Has("--no-preload");
  const Result<std::string> library = FindLibraryToPreload();
  const std::string outer = OuterRunFile();
  // What a step leaves under an outer run's flags, the next step may want.
  const bool stays_in_outer = !HasFlagsForARun(arguments) && !outer.empty() && ReclaimsByFlag();
  bool has_run = stays_in_outer;
  if (!stays_in_outer && (HasFlagsForARun(arguments) || (preloads && library.ok()))) {
    const Status opened = OpenRun(arguments, library);
    if (!opened.ok()) WarnOfWhatIsLeftOut(arguments, opened.error());
    has_run = opened.ok();
  }
  if (!has_run) settings::kRunFile.Unset();
  if (has_run && preloads && !library.ok() && arguments.Has("--reclaim"))
    Complain("warning: --reclaim sees only what is registered: " + library.error().message);

  const std::string file = stays_in_outer ? outer : settings::kRunFile.Get();
  const char* path = library.ok() ? library->c_str() : "";
  const launch::Handover of_outer({path, "", outer != file ? outer.c_str() : ""},
                                  launch::Target::kIsHarmed, environ);
  const launch::Handover handover(
      {path, "", file.c_str(), has_run && file == settings::kJobFile.Get()},
      preloads ? launch::InspectOnPath(arguments.program[0].c_str()) : launch::Target::kIsHarmed,
      environ);
  if (has_run && handover.loads_library() && ReclaimsByFlag()) unlink(settings::kBlindMark.Get());
  return handover.With(
      [&](char* const* environment) { return Exec(arguments.program, environment); });
}

}  // namespace shmwarden
