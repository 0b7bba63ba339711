# Finds the compilers and the libraries, and fails with one message that names all that is missing.
# Someone who runs pip sees nothing but that message, and should need only one more try.
include(CheckSourceCompiles)

set(missing)
set(apt_packages)
set(dnf_packages)
set(CMAKE_REQUIRED_QUIET ON)

macro(report_missing what apt dnf)
  string(APPEND missing "   - ${what}\n")
  list(APPEND apt_packages ${apt})
  list(APPEND dnf_packages ${dnf})
endmacro()

# Only a success is remembered, so that CMake tries again once the package is there.
function(probe language result source)
  check_source_compiles(${language} "${source}\nint main(void) { return 0; }" ${result})
  if(NOT ${result})
    unset(${result} CACHE)
  endif()
endfunction()

function(require_glibc language)
  probe(${language} SHMWARDEN_${language}_HAS_GLIBC
        "#include <limits.h>\n#ifndef __GLIBC__\n#error\n#endif")
  if(NOT SHMWARDEN_${language}_HAS_GLIBC)
    message(FATAL_ERROR
      " shmwarden needs glibc, and ${CMAKE_${language}_COMPILER} builds for another C library.\n"
      " It does not work on musl, as in Alpine: its preload library and the way that it starts\n"
      " the tracker rest on glibc. Use a system or an image with glibc 2.28 or newer.")
  endif()
endfunction()

# enable_language would stop at a compiler that is missing, before the libraries were looked for.
find_program(found_c NAMES cc gcc clang NO_CACHE)
find_program(found_cxx NAMES c++ g++ clang++ NO_CACHE)
if(CMAKE_C_COMPILER OR NOT "$ENV{CC}" STREQUAL "" OR found_c)
  enable_language(C)
  require_glibc(C)
endif()
if(CMAKE_C_COMPILER_LOADED AND (CMAKE_CXX_COMPILER OR NOT "$ENV{CXX}" STREQUAL "" OR found_cxx))
  enable_language(CXX)
  require_glibc(CXX)
endif()

set(compiler_advice)
if(NOT CMAKE_CXX_COMPILER_LOADED)
  report_missing("compilers for C and C++: g++ 12 or newer, or clang 14 or newer"
                 g++ "gcc-c++;libstdc++-static")
else()
  set(oldest_GNU 12)
  set(oldest_Clang 14)
  set(oldest "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  # clang takes its C++ library from a g++, which may be older than clang itself.
  probe(CXX SHMWARDEN_HAS_NEW_RUNTIME
        "#include <cstddef>\n#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 12\n#error\n#endif")
  if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
    report_missing("g++ 12 or newer, or clang 14 or newer: ${CMAKE_CXX_COMPILER} is version \
${CMAKE_CXX_COMPILER_VERSION}" g++-12 gcc-toolset-14)
  elseif(NOT SHMWARDEN_HAS_NEW_RUNTIME)
    report_missing("the C++ library of g++ 12 or newer: ${CMAKE_CXX_COMPILER} uses an older one"
                   g++-12 gcc-toolset-14)
  endif()
  if(missing)
    set(compiler_advice " Then choose the compiler: CXX=g++-12, or scl enable gcc-toolset-14 bash.\n")
  endif()

  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++ -static-libgcc)
  probe(CXX SHMWARDEN_HAS_STATIC_RUNTIME "#include <string>\nstd::string text(99, 'x');")
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  if(NOT SHMWARDEN_HAS_STATIC_RUNTIME AND NOT SHMWARDEN_SANITIZE)
    report_missing("the static C++ library, libstdc++.a" g++ libstdc++-static)
  endif()
endif()

# need_library(NAME WHAT APT DNF HEADER [FILE...]) makes the target dependency::NAME. A library with
# no FILE is used as headers alone. It looks for files, since packagings differ in their CMake
# configurations, and some of those stop at the first thing that is missing.
macro(need_library name what apt dnf header)
  string(TOUPPER ${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header})
  add_library(dependency::${name} INTERFACE IMPORTED)
  target_include_directories(dependency::${name} INTERFACE ${${prefix}_INCLUDE_DIR})
  set(is_found ${${prefix}_INCLUDE_DIR})
  # Without a compiler, CMake does not know in which directories the system keeps its libraries.
  if(is_found AND ${ARGC} GREATER 5 AND CMAKE_C_COMPILER_LOADED)
    find_library(${prefix}_LIBRARY NAMES ${ARGN})
    target_link_libraries(dependency::${name} INTERFACE ${${prefix}_LIBRARY})
    set(is_found ${${prefix}_LIBRARY})
  endif()
  if(NOT is_found)
    report_missing("${what}" ${apt} ${dnf})
  endif()
endmacro()

# Static where the system has that, so that the program can be copied into a container.
need_library(sqlite SQLite libsqlite3-dev sqlite-devel sqlite3.h libsqlite3.a sqlite3)
need_library(uv libuv libuv1-dev libuv-devel uv.h libuv_a.a libuv.a uv)
need_library(fmt fmt libfmt-dev fmt-devel fmt/format.h)
need_library(spdlog spdlog libspdlog-dev spdlog-devel spdlog/logger.h)
need_library(json "nlohmann json 3.9 or newer" nlohmann-json3-dev json-devel nlohmann/json.hpp)
need_library(toml toml++ libtomlplusplus-dev tomlplusplus-devel toml++/toml.h)

if(JSON_INCLUDE_DIR)
  file(STRINGS ${JSON_INCLUDE_DIR}/nlohmann/json.hpp old_version
       REGEX "^#define NLOHMANN_JSON_VERSION_(MAJOR [0-2]|MINOR [0-8])( |$)")
  if(old_version)
    report_missing("nlohmann json 3.9 or newer: the one in ${JSON_INCLUDE_DIR} is older"
                   nlohmann-json3-dev json-devel)
    unset(JSON_INCLUDE_DIR CACHE)
  endif()
endif()

if(missing)
  foreach(packages apt_packages dnf_packages)
    list(REMOVE_DUPLICATES ${packages})
    list(JOIN ${packages} " " ${packages})
  endforeach()
  # CMake does not wrap a line that starts with a space, so the commands can be copied.
  message(FATAL_ERROR
    " shmwarden cannot be built without:\n${missing}"
    " On Debian or Ubuntu:\n   apt install ${apt_packages}\n"
    " On Fedora, RHEL, Rocky or Alma:\n   dnf install ${dnf_packages}\n"
    " RHEL 8 and 9 need EPEL and CRB (PowerTools) switched on, and gcc-toolset-14 as the compiler.\n"
    "${compiler_advice}"
    " The wheel and the tarball need none of this: see docs/install.md.")
endif()

unset(CMAKE_REQUIRED_QUIET)
find_package(Threads REQUIRED)
# Before glibc 2.34, threads, dlopen and shm_open are in libraries of their own.
add_library(dependency::libc INTERFACE IMPORTED)
target_link_libraries(dependency::libc INTERFACE Threads::Threads ${CMAKE_DL_LIBS} rt)
target_link_libraries(dependency::sqlite INTERFACE dependency::libc m)
target_link_libraries(dependency::uv INTERFACE dependency::libc)
target_compile_definitions(dependency::fmt INTERFACE FMT_HEADER_ONLY=1)
target_compile_definitions(dependency::spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
target_link_libraries(dependency::spdlog INTERFACE dependency::fmt)
