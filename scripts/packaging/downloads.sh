# Unpacks Debian 12's packages under build/, without installing them and without root.
# Source toolchain.sh first.
# shellcheck shell=bash

declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)

# Debian 12 for both architectures, from the archives that this machine takes its own Debian from.
debian_12_sources() {
  local release keys=/usr/share/keyrings/debian-archive-keyring.gpg
  release=$(source /etc/os-release && [[ $ID == debian ]] && echo "$VERSION_CODENAME") ||
    { say "packages are built on Debian 12 or newer; a container will do" && exit 1; }
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' | sort -u |
    sed -nE "s#^(\S+) $release(-security)? main\$#deb [signed-by=$keys] \1 bookworm\2 main#p"
}

# apt-get, with lists of its own.
private_apt() {
  local state=$portable/apt
  local options=(-qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state/cache"
    -o APT::Architectures=amd64,arm64 -o APT::Sandbox::User=root)
  # An archive drops a package when it gets a newer one, so old lists name files that are gone.
  if [[ -z $(find "$state/.updated" -mmin -600 2>/dev/null) ]]; then
    mkdir -p "$state"/{lists/partial,cache}
    debian_12_sources >"$state/sources.list"
    apt-get "${options[@]}" --error-on=any update >&2
    touch "$state/.updated"
  fi
  apt-get "${options[@]}" "$@" >&2
}

# unpack ARCHITECTURE DIRECTORY PACKAGE...: puts the files of those packages there, once. The version
# of each is in DIRECTORY/versions/PACKAGE.
unpack() (
  local architecture=${debian_name[$1]} place=$2 file
  shift 2
  [[ $(cat "$place/.requirements" 2>/dev/null) == "$*" ]] && return
  say "unpacking $* into ${place#"$root"/}"
  rm -rf "$place"
  mkdir -p "$place/versions"
  cd "$place"
  private_apt -o APT::Architecture="$architecture" download "$@"
  for file in *.deb; do
    dpkg-deb --extract "$file" .
    dpkg-deb --field "$file" Version >"versions/${file%%_*}"
    rm "$file"
  done
  echo "$*" >.requirements
)
