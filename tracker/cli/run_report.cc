#include "tracker/cli/run_report.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <span>

#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/measure.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/usage_output.h"

namespace shmwarden {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;
// A sample is due before a program that writes this fast could have taken all that is free.
constexpr uint64_t kMostBytesInAMillisecond = 16 * kMiB;
constexpr Duration kLongestBetweenSamples = 20ms;
constexpr Duration kStillChanging = 200ms;
// A large process takes seconds to dump its core, and a launcher to notice its death.
constexpr Duration kFullShortlyBefore = 30s;
constexpr uint64_t kSmallestStep = uint64_t{256} << 10;
constexpr int kRestAfterSurvey = 4;
constexpr Duration kSettledAfter = 50ms;
// A program that grows by a page at a time must not keep us busy for its whole life.
constexpr int kRestAfterSmallStep = 50;
constexpr Duration kPatienceWithSurvey = 2s;
constexpr size_t kHoldersNamed = 5;

uint64_t BytesInItems(const Usage& usage) {
  return usage.shm.TotalOf().allocated - usage.shm.TotalOf(Account::kState).allocated;
}

Duration ProcessorTime() {
  return std::chrono::milliseconds(std::clock() / (CLOCKS_PER_SEC / 1000));
}

// With a quarter to spare, in a round figure.
uint64_t AdvisedMiB(uint64_t needed) {
  const uint64_t mebibytes = (needed + needed / 4) / kMiB + 1;
  const uint64_t step = mebibytes > 4096 ? 1024 : 64;
  return (mebibytes + step - 1) / step * step;
}

std::string HowToResize(uint64_t mebibytes) {
  return fmt::format(
      "\n  Docker:      docker run --shm-size={0}m"
      "\n  Kubernetes:  mount an emptyDir with `medium: Memory` and `sizeLimit: {0}Mi` on /dev/shm"
      "\n  on a host:   sudo mount -o remount,size={0}m /dev/shm",
      mebibytes);
}

std::string DescribeHolders(const Usage& usage) {
  const auto is_known = [](const Item& item) {
    return PartyOf(item).pid != 0 && item.account != Account::kState;
  };
  std::vector<std::pair<uint64_t, std::string>> lines;
  for (const Share& share : AddUp(usage, usage.shm, Grouping::kProcess, is_known)) {
    lines.emplace_back(share.allocated, fmt::format("process {} ({}), in {}", share.label,
                                                    DescribeShare(usage, share, Grouping::kProcess),
                                                    Counted(share.objects, "object")));
  }
  const auto is_unknown = [](const Item& item) {
    return PartyOf(item).pid == 0 && item.account != Account::kState;
  };
  for (const Share& share : AddUp(usage, usage.shm, Grouping::kName, is_unknown))
    lines.emplace_back(share.allocated, fmt::format("{}, in {} of no known process", share.label,
                                                    Counted(share.objects, "object")));
  std::ranges::sort(lines, std::greater());
  std::string text;
  for (const auto& [bytes, who] : std::span(lines).first(std::min(lines.size(), kHoldersNamed))) {
    if (bytes > 0) text += fmt::format("\n  {:>10}  {}", HumanBytes(bytes), Printable(who));
  }
  if (text.empty()) return text;
  return fmt::format(
      "\nWhen {} was in use, it was held by:{}{}",
      HumanBytes(std::max(usage.shm.space->used(), usage.shm.TotalOf().allocated)), text,
      lines.size() > kHoldersNamed ? fmt::format("\n  and {} more", lines.size() - kHoldersNamed)
                                   : "");
}

}  // namespace

struct RunReport::Watch {
  const Fd shm = OpenShm();
  const FreeSpace at_start = FreeSpaceIn(shm);

  std::mutex mutex;  // For all below.
  std::condition_variable has_changed;
  FreeSpace latest = at_start;
  uint64_t peak = at_start.used();
  std::optional<SteadyTime> full_at;
  SteadyTime changed_at;
  std::optional<Usage> fullest;
  uint64_t explained = 0;  // The most that was in use all through a survey.

  // Returns when the next is due.
  Duration Sample() {
    const FreeSpace space = FreeSpaceIn(shm);
    const SteadyTime now = SteadyNow();
    const std::lock_guard lock(mutex);
    // What is left would be gone before the next sample, at the rate of the last.
    const uint64_t taken = latest.free - std::min(latest.free, space.free);
    if (space.size > 0 && space.free <= std::min(taken, space.size / 16)) full_at = now;
    if (space.free != latest.free) changed_at = now;
    latest = space;
    peak = std::max(peak, space.used());
    if (changed_at == now) has_changed.notify_all();
    if (now - changed_at < kStillChanging) return 1ms;
    return std::clamp<Duration>(std::chrono::milliseconds(space.free / kMostBytesInAMillisecond),
                                1ms, kLongestBetweenSamples);
  }

  // These two are called with the mutex held.
  bool HasGrownByAStep() const {
    return latest.used() > explained + explained / 16 + kSmallestStep;
  }
  // The last survey may have caught the program on its way up to this.
  bool HasSettledHigher() const {
    return latest.used() > explained && SteadyNow() - changed_at >= kSettledAfter;
  }

  // Looks for the holders, unless that much has been explained already.
  void Survey() {
    std::unique_lock lock(mutex);
    const uint64_t used = latest.used();
    if (used <= explained) return;
    lock.unlock();
    Usage usage =
        Measure({.records = {.start = Remote::kNever, .brief = true, .with_containers = false},
                 .shows_progress = false});
    lock.lock();
    // What was freed while we looked is not explained, but what we may not see never will be.
    explained = std::max(explained, std::min(used, usage.shm.space->used()));
    if (!fullest || BytesInItems(usage) > BytesInItems(*fullest)) fullest = std::move(usage);
  }

  void KeepSurveying(Pulse& pulse) {
    SteadyTime next_small_step;
    const auto is_due = [&] {
      return HasGrownByAStep() || (SteadyNow() >= next_small_step && HasSettledHigher());
    };
    while (pulse.Beat()) {
      std::unique_lock lock(mutex);
      if (!has_changed.wait_for(lock, 20ms, is_due)) continue;
      const bool is_small_step = !HasGrownByAStep();
      lock.unlock();
      const SteadyTime began = SteadyNow();
      const Duration spent = ProcessorTime();
      Survey();
      const SteadyTime ended = SteadyNow();
      if (is_small_step) next_small_step = ended + (ProcessorTime() - spent) * kRestAfterSmallStep;
      const FreeSpace space = FreeSpaceIn(shm);
      const bool is_nearly_full = space.free < space.size / 4;
      Nap((ended - began) * (is_nearly_full ? 1 : kRestAfterSurvey));
    }
  }
};

RunReport::RunReport() : watch_(std::make_shared<Watch>()) {}

// The program is running by now, and must not be left to itself for the lack of a report.
void RunReport::StartWatching() {
  try {
    sampler_.emplace([watch = watch_](Pulse& pulse) {
      while (pulse.Beat()) Nap(watch->Sample());
    });
    surveyor_.emplace([watch = watch_](Pulse& pulse) {
      try {
        watch->KeepSurveying(pulse);
      } catch (const std::exception&) {
        return;  // The report then names no holders, or earlier ones.
      }
    });
  } catch (const std::system_error& failure) {
    Complain(fmt::format("warning: --report will see little: {}", failure.what()));
  }
}

// The program's exit status matters more than the holders, so this neither throws nor waits long.
void RunReport::SurveyOnceMore() {
  try {
    GuardedThread([watch = watch_](Pulse&) {
      try {
        watch->Survey();
      } catch (const std::exception&) {
        return;
      }
    }).AwaitEnd(kPatienceWithSurvey);
  } catch (const std::system_error& failure) {
    Complain(fmt::format("warning: --report may not name the holders: {}", failure.what()));
  }
}

void RunReport::Print(int wait_status) {
  watch_->Sample();
  sampler_.reset();
  if (surveyor_) surveyor_->Stop(kPatienceWithSurvey);
  SurveyOnceMore();
  const std::lock_guard lock(watch_->mutex);
  const Watch& watch = *watch_;
  std::string text = fmt::format("/dev/shm peaked at {} of {}; {} was in use at the start.",
                                 HumanBytes(watch.peak), HumanBytes(watch.latest.size),
                                 HumanBytes(watch.at_start.used()));
  if (watch.fullest) text += DescribeHolders(*watch.fullest);
  // A shell reports its child's signal so.
  const bool is_bus_error = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGBUS
                                                     : WEXITSTATUS(wait_status) == 128 + SIGBUS;
  if (!watch.full_at) {
    if (is_bus_error)
      text +=
          "\nThe command died of a Bus error (SIGBUS), but /dev/shm was not seen to be full. A "
          "mapped file may have been cut short.";
    text +=
        fmt::format("\nTo hold that with room to spare: --shm-size={}m", AdvisedMiB(watch.peak));
    const bool has_not_run =
        wait_status == W_EXITCODE(kNoSuchCommand, 0) || wait_status == W_EXITCODE(kCannotRun, 0);
    if (wait_status != 0 && !is_bus_error && !has_not_run)
      text +=
          "\nThe command failed, so it may need more. A request for more than all of /dev/shm "
          "fails without filling it.";
    return Complain(text);
  }
  const bool was_full_at_end = SteadyNow() - *watch.full_at < kFullShortlyBefore;
  text += is_bus_error && was_full_at_end
              ? "\nThe command died of a Bus error (SIGBUS) with no room left in /dev/shm."
          : wait_status != 0 && was_full_at_end
              ? "\nThe command failed with no room left in /dev/shm, which gives \"No space left\" "
                "or a Bus error."
              : "\n/dev/shm had no room left for a time.";
  const uint64_t asked_for = watch.fullest ? watch.fullest->shm.TotalOf().bytes : 0;
  const bool is_telling = asked_for > 2 * watch.latest.size && asked_for < 1024 * watch.latest.size;
  Complain(text + " Give it more, and run it again to see its real peak:" +
           HowToResize(AdvisedMiB(is_telling ? asked_for : 2 * watch.latest.size)));
}

}  // namespace shmwarden
