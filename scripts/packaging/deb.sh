# Makes the Debian package from the same files as the tarball, so that it too installs wherever
# glibc is 2.28 or newer. Source downloads.sh first.
# shellcheck shell=bash

# The domain is reserved, and takes no mail. Whoever publishes the package puts an address here.
maintainer="The shmwarden project <shmwarden@maintainer.invalid>"

deb_control() {
  cat <<END
Package: shmwarden
Version: $version
Architecture: $1
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size usr | cut -f1)
Depends: libc6 (>= 2.28)
Suggests: python3 (>= 3.9)
Section: utils
Priority: optional
Description: removes shared memory and lock files when their creator dies
 shmwarden is a per-user tracker for shared memory, semaphores and lock files.
 It removes them when their creator dies, by any kind of death, and leaves them
 alone when an attacher does. It takes the place of the resource tracker of
 Python's multiprocessing, and serves C, C++ and shell scripts too.
END
}

deb_changelog() {
  cat <<END
shmwarden ($version) unstable; urgency=medium

  * Version $version. The history of the repository lists the changes.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
}

deb_copyright() {
  cat <<END
shmwarden's sources state no copyright holder and no licence.

Its binaries contain code of SQLite, libuv, spdlog, fmt, nlohmann json, toml++,
libstdc++ and libgcc. Their copyright notices and licences are in
/usr/share/doc/shmwarden/THIRD-PARTY-NOTICES.
END
}

# make_deb ARCHITECTURE PREFIX: packs the installed tree PREFIX.
make_deb() (
  local place=$portable/$1/deb
  rm -rf "$place"
  mkdir -p "$place/DEBIAN"
  cp -a "$2" "$place/usr"
  cd "$place"

  gzip -9n usr/share/man/man1/shmwarden.1
  deb_changelog | gzip -9n >usr/share/doc/shmwarden/changelog.gz
  deb_copyright >usr/share/doc/shmwarden/copyright
  deb_control "${debian_name[$1]}" >DEBIAN/control
  echo "libshmwarden 0 shmwarden (>= $version)" >DEBIAN/shlibs
  echo "activate-noawait ldconfig" >DEBIAN/triggers
  find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
  # Debian 11's dpkg cannot read zstd, which is Ubuntu's default.
  dpkg-deb --root-owner-group -Zxz --build . "$root/dist" >/dev/null
)
