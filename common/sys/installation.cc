#include "common/sys/installation.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <sys/auxv.h>

#include <initializer_list>
#include <memory>
#include <vector>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/trust.h"

namespace shmwarden {
namespace {

std::string FindOwnFile() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&FindOwnFile), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool in_library = object != nullptr && object->l_name[0] != '\0';
  if (in_library) return RealPath(object->l_name).value_or("/");
  if (const auto program = RealPath("/proc/self/exe")) return *program;
  // A chroot may have no /proc.
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return started_as != nullptr ? RealPath(started_as).value_or("/") : "/";
}

// At load time: a relative library path means nothing once the program has changed directory.
// Never destroyed, since other destructors may still start a tracker.
const std::string& OwnFile() {
  static const auto* const kFile = new std::string(FindOwnFile());
  return *kFile;
}
[[gnu::constructor]] void RememberOwnFile() {
  try {
    OwnFile();
  } catch (const std::bad_alloc&) {
    return;  // The first call that needs it will try again.
  }
}

std::vector<std::string> Matches(const std::string& directory, std::string_view pattern) {
  std::string escaped;
  for (const char letter : directory) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owned(&matches, globfree);
  if (glob(Concat(escaped, '/', pattern).c_str(), 0, nullptr, &matches) != 0) return {};
  return {matches.gl_pathv, matches.gl_pathv + matches.gl_pathc};
}

// The patterns start from the directory of `from`. If `directory_name` is given, a match
// counts only in a directory of that name.
Result<std::string> FindNear(const std::string& from, std::string_view what,
                             std::initializer_list<std::string_view> patterns,
                             std::string_view directory_name = {}) {
  const Trust trust(from);
  // The root is written as nothing, so that a slash can always be added.
  const auto up = [](const std::string& path) { return path.substr(0, path.rfind('/')); };
  std::string passed_over;
  for (std::string_view pattern : patterns) {
    std::string top = up(from);
    for (; pattern.starts_with("../"); pattern.remove_prefix(3)) top = up(top);
    for (const std::string& file : Matches(top, pattern)) {
      if (!directory_name.empty() && LeafOf(ParentOf(file)) != directory_name) continue;
      const Status trusted = trust.Check(top, file);
      const std::optional<std::string> directory = RealPath(ParentOf(file));
      if (trusted.ok() && directory) return Concat(*directory, '/', LeafOf(file));
      if (!trusted.ok() && passed_over.empty()) passed_over = trusted.error().message;
    }
  }
  const std::string failure = Concat("cannot find ", what, " near ", Quoted(from));
  if (passed_over.empty()) return Error{kNotFound, failure + "; install shmwarden again"};
  return Error{kNotFound, Concat(failure, " that is safe to run: ", passed_over,
                                 "; change that, or install shmwarden again")};
}

}  // namespace

Result<std::string> FindProgram() {
  if (LeafOf(OwnFile()) == "shmwarden") return OwnFile();
  // Root runs the program as other users, to whom its directory may be closed. It may also have
  // been replaced since it started.
  const std::string running = LeafOf(ReadLink("/proc/self/exe").value_or(""));
  if (running == "shmwarden" || running == "shmwarden (deleted)")
    return std::string("/proc/self/exe");
  return FindProgramAs(OwnFile());
}

Result<std::string> FindProgramAs(const std::string& library) {
  return FindNear(library, "the shmwarden program",
                  {"bin/shmwarden", "../bin/shmwarden", "../../bin/shmwarden"});
}

Result<std::string> FindPythonPackage() {
  const Result<std::string> marker =
      FindNear(OwnFile(), "the shmwarden Python package",
               {"../python/shmwarden/_shim.py", "../_shim.py", "../shmwarden/_shim.py",
                "../lib/shmwarden/python/shmwarden/_shim.py",
                "../lib/python3*/*-packages/shmwarden/_shim.py",
                "../lib64/python3*/*-packages/shmwarden/_shim.py"},
               "shmwarden");
  SHMWARDEN_TRY(marker);
  return ParentOf(*marker);
}

Result<std::string> FindPreloadLibrary() {
  const Result<std::string> package = FindPythonPackage();
  if (package.ok() && Exists(*package + "/libshmwarden-preload.so")) {
    return *package + "/libshmwarden-preload.so";
  }
  return FindNear(OwnFile(), "the preload library",
                  {"../lib*/libshmwarden-preload.so", "../lib/*/libshmwarden-preload.so"});
}

Result<std::string> FindOwnPython() {
  SHMWARDEN_TRY(FindNear(OwnFile(), "a Python environment", {"../pyvenv.cfg", "../conda-meta"}));
  return FindNear(OwnFile(), "the environment's Python", {"python3"});
}

}  // namespace shmwarden
