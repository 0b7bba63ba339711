#include "libclient/locks/devices.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/settings.h"
#include "libclient/link/session.h"
#include "libclient/link/spawn.h"

namespace shmwarden {
namespace {

constexpr Duration kPatienceWithDriver = 20s;

// Nothing if the variable sets no bounds.
std::optional<std::vector<std::string>> ReadGiven(const std::string& variable) {
  const settings::Setting given{variable.c_str()};
  if ((!given.IsSet() && !given.IsSetButEmpty()) || given.Is("all")) return std::nullopt;
  std::vector<std::string> devices = SplitChoices(given.Get());
  // This is how CUDA, Slurm and container runtimes say that there is none, or none further.
  const std::array<std::string_view, 4> ends{"-1", "NoDevFiles", "none", "void"};
  devices.erase(std::ranges::find_first_of(devices, ends), devices.end());
  return devices;
}

// This also asks the device cgroup, and unlike an open it does not wake the GPU.
bool MayUse(const std::string& device) { return access(device.c_str(), R_OK | W_OK) == 0; }

size_t CountNvidiaDevices() {
  constexpr std::string_view kStart = "nvidia";
  return static_cast<size_t>(std::ranges::count_if(List("/dev"), [&](const std::string& leaf) {
    return leaf.starts_with(kStart) && ParseNumber<unsigned>(leaf.substr(kStart.size())) &&
           MayUse("/dev/" + leaf);
  }));
}

// The driver lists processors too, which have no render device.
size_t CountAmdDevices() {
  constexpr std::string_view kKey = "drm_render_minor ";
  const std::string nodes = "/sys/class/kfd/kfd/topology/nodes/";
  size_t count = 0;
  for (const std::string& node : List(nodes)) {
    const std::string properties = ReadFile(Concat(nodes, node, "/properties")).value_or("");
    for (const std::string_view line : Split(properties, '\n')) {
      if (line.starts_with(kKey) && MayUse(Concat("/dev/dri/renderD", line.substr(kKey.size()))))
        ++count;
    }
  }
  return count;
}

std::string AskNvidiaSmi(const std::string& program) {
  std::array<int, 2> ends{};
  Fd output;
  {
    const Session no_fork;  // A fork would keep the pipe from closing.
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
    output = Fd(ends[0]);
    const Fd theirs(ends[1]);
    const std::string script = "export PATH=\"$1\"; exec \"$0\" -L >&2";
    SpawnDetached("/bin/sh", {"sh", "-c", script, program, settings::kPath.Get()}, theirs.get());
  }
  std::string text;
  std::array<char, 4096> chunk{};
  pollfd readable{output.get(), POLLIN, 0};
  for (const SteadyTime deadline = SteadyNow() + kPatienceWithDriver; SteadyNow() < deadline;) {
    if (poll(&readable, 1, MillisecondsUntil(deadline)) <= 0) continue;
    const ssize_t got = read(output.get(), chunk.data(), chunk.size());
    if (got <= 0) break;
    text.append(chunk.data(), static_cast<size_t>(got));
  }
  return text;
}

// Under WSL a GPU has no device file of its own.
size_t CountThroughNvidiaSmi() {
  for (const std::string_view directory : Split(settings::kPath.Get(), ':')) {
    const std::string program = Concat(directory, "/nvidia-smi");
    if (!directory.starts_with('/') || access(program.c_str(), X_OK) != 0) continue;
    const std::string list = AskNvidiaSmi(program);
    return static_cast<size_t>(std::ranges::count_if(
        Split(list, '\n'), [](std::string_view line) { return line.starts_with("GPU "); }));
  }
  return 0;
}

size_t CountGpus(const std::string& variable) {
  if (variable.starts_with("HIP_") || variable.starts_with("ROCR_")) return CountAmdDevices();
  size_t count = CountNvidiaDevices();
  if (count == 0) count = CountThroughNvidiaSmi();
  return count != 0 ? count : CountAmdDevices();
}

}  // namespace

std::vector<std::string> SplitChoices(std::string_view list) {
  std::vector<std::string> choices;
  for (std::string_view word : Split(list, ',')) {
    word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
    if (!word.empty()) choices.emplace_back(word.substr(0, word.find_last_not_of(' ') + 1));
  }
  return choices;
}

Result<std::vector<std::string>> FindDevices(const std::string& variable) {
  if (std::optional<std::vector<std::string>> given = ReadGiven(variable)) {
    if (!given->empty()) return std::move(*given);
    return Error{
        SystemCode(ENODEV),
        Concat(Printable(variable), " is ", Quoted(settings::Setting{variable.c_str()}.Get()),
               ", so this job has been given no device; ask its scheduler for one")};
  }
  // The drivers number the GPUs that a process may use from 0, whatever their files are called.
  std::vector<std::string> numbers(CountGpus(variable));
  for (size_t index = 0; index < numbers.size(); ++index) numbers[index] = Concat(index);
  if (!numbers.empty()) return numbers;
  return Error{SystemCode(ENODEV), Concat("no GPU was found, and ", Printable(variable),
                                          " is not set; set it, or name the choices (--among)")};
}

std::optional<std::string> CheckAgainstGiven(const std::vector<std::string>& choices,
                                             const std::string& variable) {
  const std::optional<std::vector<std::string>> given = ReadGiven(variable);
  std::string outside;
  for (const std::string& choice : choices) {
    if (given && std::ranges::count(*given, choice) == 0)
      outside += Concat(outside.empty() ? "" : ",", choice);
  }
  if (outside.empty()) return std::nullopt;
  return Concat("the choices include ", Quoted(outside), ", outside what this job was given (",
                Printable(variable), " is ", Quoted(settings::Setting{variable.c_str()}.Get()),
                "); name no choices to pick from those");
}

}  // namespace shmwarden
