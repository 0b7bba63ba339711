# Set-up that the other scripts share. All of its output goes to stderr.
# shellcheck shell=bash

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
product_packages=(g++ cmake ninja-build python3 libuv1-dev libsqlite3-dev libspdlog-dev libfmt-dev
  nlohmann-json3-dev libtomlplusplus-dev)
test_packages=(libgtest-dev librapidcheck-dev libbenchmark-dev pkg-config
  zsh groff-base python3-jsonschema util-linux mount git musl-tools)

say() { echo "shmwarden: $*" >&2; }

# logged FILE COMMAND...: writes the command's output there, and shows it only if the command fails.
logged() { "${@:2}" &>"$1" || { cat "$1" >&2 && return 1; }; }

# Installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    [[ -e $root/build/bin/shmwarden ]] || say "this is not Debian; install your equivalents of: $*"
    return
  fi
  local known name missing=() sudo=()
  known=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for name; do grep -qxF "installed $name" <<<"$known" || missing+=("$name"); done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "ask root to run: apt-get install ${missing[*]}"; exit 1; }
    sudo=(sudo)
  fi
  say "installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2 </dev/null || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null </dev/null
}

# build DIRECTORY [CMAKE_OPTION...] [-- TARGET...]: brings a build tree up to date.
build() {
  local tree=$root/$1 options=() launcher=()
  shift
  while (($#)) && [[ $1 != -- ]]; do options+=("$1") && shift; done
  (($#)) && shift
  command -v ccache >/dev/null && launcher=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  mkdir -p "$tree"
  (
    flock 9 # Several programs may be started at once.
    if [[ ! -e $tree/build.ninja ]] || ! has_options "$tree" "${options[@]}"; then
      cmake -S "$root" -B "$tree" -G Ninja "${launcher[@]}" "${options[@]}" >/dev/null
    fi
    if [[ $(ninja -C "$tree" -n "$@") == *'no work to do'* ]]; then return; fi
    say "building in ${tree#"$root"/}"
    if [[ -t 2 ]]; then ninja -C "$tree" "$@"; else ninja -C "$tree" --quiet "$@"; fi
  ) 9>"$tree/.lock" >&2 </dev/null
}

has_options() {
  local tree=$1 option
  for option in "${@:2}"; do
    option=${option#-D}
    grep -q "^${option%%=*}:[A-Z]*=${option#*=}$" "$tree/CMakeCache.txt" || return 1
  done
}

build_product() {
  need_packages "${product_packages[@]}"
  build build -- shmwarden_program shmwarden shmwarden_preload manual_pages
}

oldest_and_newest() {
  local python version='import sys; assert sys.version_info >= (3, 9); print(sys.version_info[1], sys.executable)'
  for python in /usr/bin/python3 $(compgen -c python3. | grep -xE 'python3\.[0-9]+') \
    "$(pyenv root 2>/dev/null)"/versions/*/bin/python3; do
    "$python" -c "$version" 2>/dev/null || true
  done | sort -nu | sed -n '1p;$p' | uniq | cut -d' ' -f2- | xargs
}

# venv NAME REQUIREMENT...: makes build/NAME from Debian's Python, with those packages.
venv() {
  local place=$root/build/$1
  shift
  [[ $(cat "$place/.requirements" 2>/dev/null) == "$*" ]] && return
  need_packages python3-venv
  say "installing $* into ${place#"$root"/}"
  "$(PATH=/usr/bin:$PATH command -v python3)" -m venv "$place"
  "$place/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  echo "$*" >"$place/.requirements"
}

# in_namespaces COMMAND...: with pids, System V objects and an empty /dev/shm of its own.
in_namespaces() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  unshare --pid --fork --mount-proc --kill-child --ipc "${as_root[@]}" \
    sh -c 'mount -t tmpfs -o mode=1777,size=8g,nr_inodes=2m tmpfs /dev/shm && "$@"; exit $?' sh "$@"
}
