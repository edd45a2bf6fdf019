#!/usr/bin/env bash
# Installs what is missing and builds everything into build/.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"
if [[ ! -f build/build.ninja ]] || ! grep -q MLA_BUILD_PYTHON:BOOL=ON build/CMakeCache.txt; then
  CC=clang-22 CXX=clang++-22 LDFLAGS=-fuse-ld=lld cmake -GNinja -B build \
    -DMLA_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
fi
ninja -C build
