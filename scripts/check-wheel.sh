#!/usr/bin/env bash
# Installs the last commit into a new Python environment, first as a wheel and then straight from
# git, and runs the self-test each time with the source gone. That is two builds from scratch.
# Hiding the system's LLVM needs root or user namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh
work=$(mktemp -d)
readonly work
trap 'rm -rf "$work"' EXIT
git clone --quiet . "$work/source"
cd "$work"

unset PYTHONPATH MLA_BUILD_DIR MLA_SIMULATOR MLAC_BUNDLE LD_LIBRARY_PATH
export CC=clang-22 CXX=clang++-22 LDFLAGS=-fuse-ld=lld MLAC_CACHE_DIR=$work/cache
/usr/bin/python3 -m venv venv

# Runs a command for which LLVM, and what only it brought to the system, are empty files.
without_llvm() {
  unshare --map-root-user --mount bash -euc '
    for library in /usr/lib/*-linux-gnu/lib{LLVM,MLIR,edit,icu,xml2,z3}*.so*; do
      if [[ -f $library && ! -L $library ]]; then mount --bind /dev/null "$library"; fi
    done
    for folder in /usr/lib/llvm-* /usr/lib/*-linux-gnu/amdgcn; do mount -t tmpfs none "$folder"; done
    exec "$@"' hide "$@"
}

# Arguments are a command to run it under.
selftest() {
  rm -rf cache
  mv source moved
  "$@" venv/bin/python -m mlac selftest
  mv moved source
}

echo "== A wheel"
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
du -h dist/*.whl
venv/bin/pip install --quiet --no-compile dist/*.whl
selftest

echo "== The wheel, with LLVM hidden"
selftest without_llvm
without_llvm venv/bin/python -m mlac bundle -o both.zip --target=gfx950 --target=sm_90a --kernel=--softcap=30

echo "== From git"
venv/bin/pip uninstall --quiet --yes mlac
venv/bin/pip install --quiet --no-cache-dir "git+file://$work/source"
selftest
