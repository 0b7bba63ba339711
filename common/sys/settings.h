// Every environment variable that the C++ code reads or sets. Nothing else calls getenv.
//
// This header needs no C++ runtime, so that the preload library can use it too.
#pragma once

#include <array>
#include <cstdlib>
#include <cstring>

namespace shmwarden::settings {

struct Setting {
  const char* name;
  const char* help = "";

  // Empty if it is not set, and in a setuid program, which must not trust its environment.
  const char* Get() const {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
  }
  bool Is(const char* value) const { return strcmp(Get(), value) == 0; }
  bool IsSet() const { return *Get() != '\0'; }
  bool IsSetButEmpty() const { return secure_getenv(name) != nullptr && !IsSet(); }
  // For the program that the command line is about to run.
  void Set(const char* value) const { setenv(name, value, 1); }
  void Unset() const { unsetenv(name); }
};

inline constexpr Setting kSwitch{
    "SHMWARDEN", "1 switches the Python shim on where the package is installed; 0 keeps it off"};
inline constexpr Setting kDir{
    "SHMWARDEN_DIR",
    "Where state is kept, in place of /dev/shm/.shmwarden-UID. Use a local file system"};
inline constexpr Setting kIdle{"SHMWARDEN_IDLE",
                               "Seconds that a tracker stays with nothing to watch (60), or never"};
inline constexpr Setting kLifetime{"SHMWARDEN_LIFETIME",
                                   "One lifetime for all that the shim and --native register"};
inline constexpr Setting kTrace{"SHMWARDEN_TRACE",
                                "1 records the line of Python that made each object"};
inline constexpr Setting kTransport{
    "SHMWARDEN_TRANSPORT", "socket sends every record to the tracker and waits for its answer"};
inline constexpr Setting kNoColor{"NO_COLOR", "Turns colour off"};

// Those that are for users, as --help and the man page list them.
inline constexpr std::array kForUsers{kSwitch, kDir,       kIdle,   kLifetime,
                                      kTrace,  kTransport, kNoColor};

// What the commands tell the programs that they run.
inline constexpr Setting kRunFile{"SHMWARDEN_RUN_FILE"};  // The file whose lock shows a run's life.
inline constexpr Setting kRules{"SHMWARDEN_RULES"};       // Its rules, but for the catalogue.
inline constexpr Setting kHints{"SHMWARDEN_HINTS"};       // libclient/preload/filter.h has these.
inline constexpr Setting kJob{"SHMWARDEN_JOB"};           // The job of `run --native`.
inline constexpr Setting kJobFile{"SHMWARDEN_JOB_FILE"};  // The path of that job's file.
inline constexpr Setting kFiles{"SHMWARDEN_FILES"};  // Release 0.1's --files, one on each line.
inline constexpr Setting kRun{"SHMWARDEN_RUN"};      // Marks all that --fail-on-leak looks at.
inline constexpr Setting kBlindMark{"SHMWARDEN_BLIND_MARK"};  // Whoever can report removes it.
inline constexpr Setting kKillOrphans{"SHMWARDEN_KILL_ORPHANS"};
inline constexpr Setting kSlot{"SHMWARDEN_SLOT"};
// It names the `lock`s and `pick`s that a process is under.
inline constexpr Setting kHeldFor{"SHMWARDEN_HELD_FOR"};

// Those that belong to others.
inline constexpr Setting kHome{"HOME"};
inline constexpr Setting kConfigHome{"XDG_CONFIG_HOME"};
inline constexpr Setting kPath{"PATH"};
inline constexpr Setting kCudaDevices{"CUDA_VISIBLE_DEVICES"};
inline constexpr Setting kTemporary{"TMPDIR"};
inline constexpr Setting kPytestTest{"PYTEST_CURRENT_TEST"};
inline constexpr Setting kTerminal{"TERM"};
inline constexpr Setting kPythonPath{"PYTHONPATH"};
inline constexpr Setting kPreload{"LD_PRELOAD"};
inline constexpr Setting kSlurmJob{"SLURM_JOB_ID"};
inline constexpr Setting kSlurmStep{"SLURM_STEP_ID"};
// systemd's, which hold only for the process that they name.
inline constexpr std::array kPidsOfService{Setting{"LISTEN_PID"}, Setting{"WATCHDOG_PID"}};
// The innermost launcher comes first: torchrun and mpirun are often started by srun.
inline constexpr std::array kRanks{Setting{"RANK"}, Setting{"OMPI_COMM_WORLD_RANK"},
                                   Setting{"PMIX_RANK"}, Setting{"PMI_RANK"},
                                   Setting{"SLURM_PROCID"}};

inline bool IsSwitchedOff() { return kSwitch.Is("0"); }

}  // namespace shmwarden::settings
