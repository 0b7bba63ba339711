# For the suites that need Debian's server packages. Source scripts/common.sh first.
# shellcheck shell=bash

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
services() { find /lib/systemd/system -maxdepth 1 -name '*.service' -printf '%f\n' 2>/dev/null | sort; }

# need_packages, but what it installs starts neither now nor at boot, and makes no PostgreSQL
# cluster. Servers that were installed already are left as they are.
need_servers() (
  local installed before file unit made=()
  installed=$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed || true)
  if ((installed == $#)); then return; fi
  if ! command -v dpkg-query >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    need_packages "$@" # It can only say what to do.
    return
  fi

  trap 'as_root rm -f "${made[@]}"' EXIT
  file=/usr/sbin/policy-rc.d
  if [[ ! -e $file ]]; then
    made+=("$file")
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$file"
  fi
  if [[ " $* " == *' postgresql '* ]]; then
    file=/etc/postgresql-common/createcluster.d/shmwarden-tests.conf
    made+=("$file")
    echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$file"
  fi

  before=$(services || true)
  need_packages "$@"
  command -v systemctl >/dev/null || return 0
  for unit in $(comm -13 <(echo "$before") <(services)); do
    case $unit in
      munge* | slurm* | postgresql* | prometheus*) as_root systemctl --quiet disable "$unit" >&2 ;;
    esac
  done
)
