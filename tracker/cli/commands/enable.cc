// enable and disable. The work is the interpreter's, which alone knows where its packages go.
#include "common/sys/installation.h"
#include "tracker/cli/command.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

Result<int> Switch(const Arguments& arguments, const char* action) {
  const Result<std::string> package = FindPythonPackage();
  SHMWARDEN_TRY(package);
  return Exec({ChoosePython(arguments.Get("--python")), *package + "/_switch.py", action});
}

Option PythonOption() { return {"--python", "EXE", "The environment's interpreter (python3)"}; }

}  // namespace

Command EnableCommand() {
  return {"enable",
          "Switch the shim on for every program of a Python environment",
          "It writes a .pth file there, and from Python 3.15 on a .start file and its module. "
          "SHMWARDEN=0 still switches it off for one program.",
          {PythonOption()},
          [](const Arguments& arguments) { return Switch(arguments, "enable"); }};
}

Command DisableCommand() {
  return {"disable",
          "Undo enable",
          "Programs that are running stay tracked.",
          {PythonOption()},
          [](const Arguments& arguments) { return Switch(arguments, "disable"); }};
}

}  // namespace shmwarden
