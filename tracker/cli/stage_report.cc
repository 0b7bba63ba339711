#include "tracker/cli/stage_report.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/text.h"
#include "libclient/link/notice.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

// For a log, where no line can be written over.
constexpr Duration kLogProgressEvery = 5s;
constexpr Duration kWaitWorthTelling = 400ms;

class StageReport final : public StageWatcher {
 public:
  StageReport(const Arguments& arguments, const StagePlace& place,
              const std::function<Status()>& go_on)
      : place_(place.path), is_quiet_(arguments.Has("--quiet")), go_on_(go_on) {}

  Status GoOn() override { return go_on_(); }

  void WaitsFor(const std::string& what) override {
    if (!waits_since_) waits_since_ = SteadyNow();
    if (is_quiet_ || SteadyNow() - *waits_since_ < kWaitWorthTelling) return;
    if (std::exchange(told_of_, what) != what) Complain("waiting for " + what);
  }

  void Begins(const Survey& survey) override {
    if (!survey.special_file.empty()) {
      Complain(fmt::format("warning: FIFOs, sockets and devices are left out, such as {}",
                           Quoted(survey.special_file)));
    }
    if (is_quiet_) return;
    Complain(fmt::format("copying {} in {} to {}", HumanBytes(survey.bytes),
                         Counted(survey.files, "file"), Quoted(place_)));
    line_.emplace();
    next_entry_ = isatty(STDERR_FILENO) != 0 ? kNever : SteadyNow() + kLogProgressEvery;
  }

  void HasCopied(uint64_t bytes, const Survey& survey) override {
    if (!line_) return;
    const std::string text =
        fmt::format("copied {} of {} ({}%)", HumanBytes(bytes), HumanBytes(survey.bytes),
                    std::min<uint64_t>(bytes * 100 / std::max<uint64_t>(survey.bytes, 1), 100));
    line_->Show(text);
    if (SteadyNow() < next_entry_) return;
    next_entry_ = SteadyNow() + kLogProgressEvery;
    Complain(text);
  }

 private:
  std::string place_;
  bool is_quiet_;
  const std::function<Status()>& go_on_;
  std::optional<SteadyTime> waits_since_;
  std::string told_of_;
  std::optional<Progress> line_;
  SteadyTime next_entry_ = kNever;
};

}  // namespace

void Staged::Leave() {
  if (const Status left = Unstage(copy, place); !left.ok())
    Complain("warning: " + left.error().message);
}

Result<Staged> StageAsAsked(const Arguments& arguments, const std::function<Status()>& go_on) {
  const Result<Duration> timeout = ParseDuration(arguments.Get("--timeout", "0"), "--timeout");
  SHMWARDEN_TRY(timeout);
  Result<StagePlace> place = StagePlace::At(arguments.Get("PLACE"));
  SHMWARDEN_TRY(place);
  StageReport report(arguments, *place, go_on);
  const auto patience = arguments.Has("--timeout") ? std::optional(*timeout) : std::nullopt;
  Result<StagedCopy> copy = Stage(arguments.Get("SOURCE"), *place, patience, report);
  SHMWARDEN_TRY(copy);
  TellIfUntracked();
  return Staged{std::move(*place), std::move(*copy)};
}

}  // namespace shmwarden
