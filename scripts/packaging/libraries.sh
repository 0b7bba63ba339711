# The libraries that go into the portable binaries, and their licence notices. Source toolchain.sh
# and downloads.sh first.
#
# They are Debian 12's, whichever Debian this is. Its static SQLite and libuv call nothing that glibc
# 2.28 lacks, and the link would fail if they did: an archive takes its symbols' versions from the
# glibc that it is linked with. The other libraries are only headers.
# shellcheck shell=bash

declare -A library_in=([libsqlite3-dev]=SQLite [libuv1-dev]=libuv [libspdlog-dev]=spdlog
  [libfmt-dev]=fmt [nlohmann-json3-dev]="nlohmann json" [libtomlplusplus-dev]=toml++)
mapfile -t library_packages < <(printf '%s\n' "${!library_in[@]}" | LC_ALL=C sort)

# need_libraries ARCHITECTURE
need_libraries() { unpack "$1" "$portable/$1/libraries" "${library_packages[@]}"; }

# notice TITLE FILE
notice() {
  printf '\n\n======== %s ========\n\n' "$1"
  cat "$2"
}

# print_notices ARCHITECTURE: as the packages that the binaries are built from give them.
print_notices() {
  local place=$portable/$1/libraries package name copyrights=()
  echo "shmwarden's binaries contain code of the libraries below. These are their notices."
  for package in "${library_packages[@]}"; do
    copyrights+=("$place/usr/share/doc/$package/copyright")
    notice "${library_in[$package]}, from Debian's $package $(<"$place/versions/$package")" \
      "${copyrights[-1]}"
  done
  notice "libstdc++ and libgcc, from GCC $("$(tool "$1" g++)" -dumpfullversion), under GPL-3 and this" \
    "$toolchain/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"

  # Debian's notices leave the well-known texts to a directory that other systems do not have.
  for name in $({ echo GPL-3 && grep -ohP 'common-licenses/\K[\w.-]*\w' "${copyrights[@]}"; } | sort -u); do
    notice "The text of /usr/share/common-licenses/$name" "/usr/share/common-licenses/$name"
  done
}
