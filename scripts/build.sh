#!/usr/bin/env bash
# Installs what is missing and builds everything into build/.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"
if [[ ! -f build/build.ninja ]]; then
  CC=clang-22 CXX=clang++-22 LDFLAGS=-fuse-ld=lld cmake -GNinja -B build
fi
ninja -C build
