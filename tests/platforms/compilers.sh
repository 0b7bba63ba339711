# Builds the product with the compilers of Debian 13. Source systems.sh first.
# shellcheck shell=bash

compilers=(clang++ g++-14 g++-13 g++-12)

# build_with_each ON|OFF [COMPILER...]: with or without the unity build. Each runs the main job.
build_with_each() {
  local unity=$1 system=$platforms/compilers compiler status=0
  shift
  debian "$system" trixie "${product_packages[@]}" g++-12 g++-13 g++-14 clang ccache
  (($#)) || set -- "${compilers[@]}"
  for compiler; do
    say "building with $compiler"
    # Optimising would take several times as long, and scripts/package does that.
    inside "$system" env CXX="$compiler" CC="$(sed 's/clang++/clang/; s/g++/gcc/' <<<"$compiler")" \
      SHMWARDEN_BUILD="/builds/$compiler-$unity" bash -euc '
      cmake -S . -B "$SHMWARDEN_BUILD" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD="$0" \
        -DCMAKE_CXX_COMPILER_LAUNCHER=ccache >/dev/null
      ninja -C "$SHMWARDEN_BUILD" -j "$(nproc)" -k 0 --quiet
      "$@"
    ' "$unity" "${unittest[@]}" tests.platforms.test_basics.Basics.test_the_main_job || status=1
  done
  return "$status"
}
