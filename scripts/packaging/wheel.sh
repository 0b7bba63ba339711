# Makes a manylinux wheel. Source toolchain.sh first.
# shellcheck shell=bash

# make_wheel ARCHITECTURE NOTICES
make_wheel() {
  local place=$portable/$1 tag=manylinux_2_28_$1 verdict
  rm -rf "$place/untagged"
  _PYTHON_HOST_PLATFORM=linux-$1 logged "$place/wheel.log" \
    "$python" -m build --wheel --no-isolation --outdir "$place/untagged" \
    -Cbuild-dir="$place/wheel" -Ccmake.define.CMAKE_TOOLCHAIN_FILE="$place/toolchain.cmake" \
    -Ccmake.define.SHMWARDEN_NOTICES="$2" "$root"

  # auditwheel only judges. Its repair would give a library an rpath or a renamed dependency, and
  # the preload library has to load into any program as it is.
  verdict=$("$python" -m auditwheel show "$place"/untagged/*.whl 2>&1 | tr -s ' \n' ' ')
  if [[ ! $verdict =~ following\ platform\ tag:\ \"manylinux_2_([0-9]+)_$1\" ]] ||
    ((BASH_REMATCH[1] > 28)); then
    say "the wheel is not $tag. auditwheel says:$verdict"
    exit 1
  fi
  "$python" -m wheel tags --remove --platform-tag "$tag" "$place"/untagged/*.whl >/dev/null
  mv "$place"/untagged/*.whl "$root/dist"
}
