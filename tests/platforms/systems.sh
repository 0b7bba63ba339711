# Makes other systems under build/platforms, and runs commands in them.
# shellcheck shell=bash

source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../../scripts/common.sh"
source "$root/scripts/packaging/toolchain.sh"
source "$root/scripts/packaging/downloads.sh"
platforms=$root/build/platforms
umask 022
((EUID == 0)) || { say "only root can install a second system" && exit 1; }

# is_made DIRECTORY RECIPE...: whether mark_made has said the same of it.
is_made() { [[ $(cat "$1/.recipe" 2>/dev/null) == "${*:2}" ]]; }
mark_made() { echo "${*:2}" >"$1/.recipe"; }

# bootstrap DIRECTORY SUITE [DEBOOTSTRAP_OPTION...]
bootstrap() {
  need_packages debootstrap debian-archive-keyring
  say "installing Debian $2 into ${1#"$root"/}"
  rm -rf "$1"
  mkdir -p "$1"
  # What debootstrap mounts goes with the namespace, even if it is interrupted.
  logged "$1.log" unshare --mount debootstrap --variant=minbase "${@:3}" "$2" "$1"
}

# debian DIRECTORY SUITE [PACKAGE...]: the least that Debian installs, and those packages.
debian() {
  is_made "$@" && return
  bootstrap "$1" "$2"
  # It reaches its packages in whichever way this machine does.
  apt-config dump | grep -i '^Acquire::https\?::Proxy' >"$1/etc/apt/apt.conf.d/proxy" || true
  apt-config dump | grep '^Acquire::Check-' >"$1/etc/apt/apt.conf.d/dates" || true
  cp /etc/hosts "$1/etc"
  (($# == 2)) || install_in "$1" "${@:3}"
  rm -f "$1"/var/cache/apt/archives/*.deb
  mark_made "$@"
}

# install_in DIRECTORY PACKAGE...
install_in() {
  logged "$1.log" inside "$1" apt-get update
  logged "$1.log" inside "$1" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${@:2}"
}

# inside DIRECTORY COMMAND...: runs it with that root, in /checkout.
inside() { "$root/tests/platforms/enter" "$@"; }

# The one file of dist/ that ends like that.
packaged() {
  local files=("$root"/dist/shmwarden*"$1")
  [[ ${#files[@]} == 1 && -e ${files[0]} ]] || { say "dist/ has no *$1; run scripts/package" && exit 1; }
  echo "${files[0]}"
}

# stage ARCHITECTURE DIRECTORY: unpacks the tarball, moves it to DIRECTORY/tarball, and compiles the
# tests' C programs into DIRECTORY/programs, so that the system under test needs no compiler.
stage() {
  local tarball compiler
  tarball=$(packaged "-linux-$1.tar.gz")
  compiler=$(tool "$1" gcc)
  need_toolchain "$1"
  rm -rf "$2"
  mkdir -p "$2"/{unpacked,programs}
  tar -xf "$tarball" -C "$2/unpacked"
  mv "$2"/unpacked/* "$2/tarball"
  rmdir "$2/unpacked"
  "$compiler" -O2 "$root/tests/platforms/unaware.c" -o "$2/programs/unaware" -lrt -pthread
  "$compiler" -O2 "$root/tests/platforms/unthreaded.c" -o "$2/programs/unthreaded"
  "$compiler" -O2 "$root/libclient/examples/frames.c" -o "$2/programs/frames" \
    -I"$2/tarball/include" -L"$2/tarball/lib" -lshmwarden -Wl,-rpath,'$ORIGIN/../tarball/lib'
}

# What runs test modules against the tarball that is staged at /stage.
staged=(env SHMWARDEN_BUILD=/stage/tarball)
unittest=(python3 -B -m unittest --verbose)
