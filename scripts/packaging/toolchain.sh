# The compilers for binaries that run on any Linux with glibc 2.28. Source scripts/common.sh first.
# shellcheck shell=bash

portable=$root/build/portable
toolchain=$portable/toolchain

# conda_environment DIRECTORY PACKAGE...: installs those packages of conda-forge there, once.
conda_environment() {
  local place=$1 installer
  shift
  # An environment has its own path written into it, so one that has been moved is made again.
  [[ $(cat "$place/.requirements" 2>/dev/null) == "$place $*" ]] && return
  say "installing $* into ${place#"$root"/}"
  rm -rf "$place"
  # The machine's own installer comes first, since it knows the machine's mirrors and proxies.
  if installer=$(type -P micromamba || type -P mamba || type -P conda); then
    "$installer" create --quiet --yes --prefix "$place" --override-channels --channel conda-forge \
      "$@" >&2 </dev/null
  else
    venv rattler py-rattler==0.30.0
    "$root/build/rattler/bin/python" "$root/scripts/packaging/conda_install.py" "$place" "$@" >&2
  fi
  echo "$place $*" >"$place/.requirements"
}

# tool ARCHITECTURE NAME: prints the path of a program such as gcc or ar.
tool() { echo "$toolchain/bin/$1-conda-linux-gnu-$2"; }

sysroot() { echo "$toolchain/$1-conda-linux-gnu/sysroot"; }

# need_toolchain ARCHITECTURE: also writes $portable/ARCHITECTURE/toolchain.cmake.
need_toolchain() {
  local file=$portable/$1/toolchain.cmake
  need_packages cmake ninja-build ccache
  conda_environment "$toolchain" gxx_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}=2.28
  # These compilers would make everything that they link look for libraries in their own directory.
  sed -i 's/%{!static:-rpath [^}]*}//' "$toolchain"/lib/gcc/*/*/specs
  # With paths taken as relative, the trees of one architecture share what they compile.
  export CCACHE_BASEDIR=$root
  # What is set for this machine's own compiler could bring in this machine's libraries.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_RUN_PATH CMAKE_ARGS

  mkdir -p "$portable/$1"
  cat >"$file.new" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $1)
set(CMAKE_C_COMPILER "$(tool "$1" gcc)")
set(CMAKE_CXX_COMPILER "$(tool "$1" g++)")
set(CMAKE_C_COMPILER_LAUNCHER ccache)
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
set(CMAKE_C_FLAGS_INIT "\"-ffile-prefix-map=$root/=\"")
# g++ 14 sees an overflow in fmt 9's buffers that cannot happen.
set(CMAKE_CXX_FLAGS_INIT "\${CMAKE_C_FLAGS_INIT} -Wno-stringop-overflow")
set(CMAKE_LIBRARY_ARCHITECTURE $1-linux-gnu)
set(CMAKE_FIND_ROOT_PATH "$portable/$1/libraries" "$(sysroot "$1")")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
END
  if cmp -s "$file.new" "$file"; then rm "$file.new"; else mv "$file.new" "$file"; fi
}
