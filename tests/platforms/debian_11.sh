# The Debian 11 root, which also serves under its own kernel. Source systems.sh first.
# shellcheck shell=bash

system=$platforms/bullseye
debian "$system" bullseye python3 python3-venv busybox-static
stage x86_64 "$system/stage"
