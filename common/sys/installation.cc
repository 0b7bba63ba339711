#include "common/sys/installation.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <initializer_list>

#include "common/base/text.h"
#include "common/sys/fd.h"

namespace shmwarden {
namespace {

std::string FindOwnFile() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&FindOwnFile), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool in_library = object != nullptr && object->l_name[0] != '\0';
  return RealPath(in_library ? object->l_name : "/proc/self/exe").value_or("/");
}

// At load time: a relative library path means nothing once the program has changed directory.
// Never destroyed, since other destructors may still start a tracker.
const std::string& OwnFile() {
  static const auto* const kFile = new std::string(FindOwnFile());
  return *kFile;
}
[[gnu::constructor]] void RememberOwnFile() { OwnFile(); }

Result<std::string> FindNearby(std::string_view what, std::initializer_list<const char*> patterns) {
  std::string base;
  for (const char letter : ParentOf(OwnFile())) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) base += '\\';
    base += letter;
  }
  for (const char* pattern : patterns) {
    glob_t matches{};
    const bool found = glob(Concat(base, '/', pattern).c_str(), 0, nullptr, &matches) == 0;
    const std::string first = found ? matches.gl_pathv[0] : "";
    globfree(&matches);
    if (found) return Concat(RealPath(ParentOf(first)).value_or(""), '/', LeafOf(first));
  }
  return Error{kNotFound, Concat("cannot find ", what, " near ", Quoted(OwnFile()),
                                 "; install shmwarden again")};
}

}  // namespace

Result<std::string> FindProgram() {
  if (LeafOf(OwnFile()) == "shmwarden") return OwnFile();
  return FindNearby("the shmwarden program",
                    {"bin/shmwarden", "../bin/shmwarden", "../../bin/shmwarden"});
}

Result<std::string> FindPythonPackage() {
  const Result<std::string> marker =
      FindNearby("the shmwarden Python package",
                 {"../python/shmwarden/_shim.py", "../_shim.py", "../shmwarden/_shim.py",
                  "../lib/shmwarden/python/shmwarden/_shim.py",
                  "../lib/python3*/*-packages/shmwarden/_shim.py",
                  "../lib64/python3*/*-packages/shmwarden/_shim.py"});
  SHMWARDEN_TRY(marker);
  return ParentOf(*marker);
}

Result<std::string> FindPreloadLibrary() {
  const Result<std::string> package = FindPythonPackage();
  if (package.ok() && Exists(*package + "/libshmwarden-preload.so")) {
    return *package + "/libshmwarden-preload.so";
  }
  return FindNearby("the preload library",
                    {"../lib*/libshmwarden-preload.so", "../lib/*/libshmwarden-preload.so"});
}

}  // namespace shmwarden
