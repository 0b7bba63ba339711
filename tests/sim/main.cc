// shmwarden_sim [--seed N] [--runs N] [--steps N] [--trace 1]. Each run has the seed after the one
// before.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "common/base/text.h"
#include "tests/sim/simulation.h"

namespace shmwarden::sim {
namespace {

constexpr uint64_t kStepsToReachEveryKind = 10'000;

struct Options {
  uint64_t seed = 1;
  uint64_t runs = 100;
  uint64_t steps = 1000;
  uint64_t trace = 0;
};

std::optional<Options> ParseOptions(int count, char** words) {
  Options options;
  for (int at = 1; at < count; at += 2) {
    const std::string_view name = words[at];
    uint64_t* option = name == "--seed"    ? &options.seed
                       : name == "--runs"  ? &options.runs
                       : name == "--steps" ? &options.steps
                       : name == "--trace" ? &options.trace
                                           : nullptr;
    const auto value = at + 1 < count ? ParseNumber<uint64_t>(words[at + 1]) : std::nullopt;
    if (option == nullptr || !value) return std::nullopt;
    *option = *value;
  }
  return options;
}

// Made ahead, so that a signal handler can print it.
char replay[128];
size_t replay_bytes = 0;

void PrintReplay() {
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, replay, replay_bytes);
}

void OnFatalSignal(int number) {
  PrintReplay();
  signal(number, SIG_DFL);
  raise(number);
}

int Run(const Options& options) {
  uint64_t runs = 0, steps = 0, crashes = 0, failed_commits = 0;
  std::map<Kind, uint64_t> reclaimed;
  bool failed = false;
  tracing = options.trace != 0;
  for (; runs < options.runs && !failed; ++runs) {
    const uint64_t seed = options.seed + runs;
    replay_bytes = Concat("replay with: shmwarden_sim --seed ", seed, " --runs 1 --steps ",
                          options.steps, '\n')
                       .copy(replay, sizeof replay);
    Simulation simulation(seed);
    uint64_t step = 0;
    try {
      for (; step < options.steps; ++step) simulation.Step();
      simulation.Finish();
    } catch (const std::exception& failure) {
      fputs(Concat("seed ", seed, ", step ", step, ": ", failure.what(), '\n').c_str(), stderr);
      PrintReplay();
      failed = true;
    }
    steps += step;
    for (const auto& [kind, count] : simulation.reclaimed()) reclaimed[kind] += count;
    crashes += simulation.crashes();
    failed_commits += simulation.failed_commits();
  }
  std::string summary = Concat(runs, " runs, ", steps, " steps, ", crashes, " tracker crashes, ",
                               failed_commits, " failed commits; reclaimed");
  for (const Kind kind : AllKinds()) summary += Concat(' ', NameOf(kind), ' ', reclaimed[kind]);
  puts(Concat(summary, "; ", failed ? 1 : 0, " failed").c_str());
  // A simulation that never gets as far as a removal would pass whatever the tracker did.
  const bool is_idle =
      steps >= kStepsToReachEveryKind &&
      std::ranges::any_of(reclaimed, [](const auto& one) { return one.second == 0; });
  return failed || is_idle ? 1 : 0;
}

}  // namespace
}  // namespace shmwarden::sim

// The sanitizers then end the program through OnFatalSignal, after their report.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "abort_on_error=1";
}
extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() {
  return "abort_on_error=1";
}

int main(int count, char** words) {
  const auto options = shmwarden::sim::ParseOptions(count, words);
  if (!options) {
    fputs("usage: shmwarden_sim [--seed N] [--runs N] [--steps N] [--trace 1]\n", stderr);
    return 2;
  }
  for (const int number : {SIGABRT, SIGSEGV}) signal(number, shmwarden::sim::OnFatalSignal);
  return shmwarden::sim::Run(*options);
}
