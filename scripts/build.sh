#!/usr/bin/env bash
# Installs what is missing and builds everything into build/.
# Usage: scripts/build.sh [LEVEL], as for scripts/setup.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh "$@"
export PATH="$PWD/.venv/bin:$PATH"
# Every time, since a higher level brings packages that the last run did not find.
CC=clang-22 CXX=clang++-22 LDFLAGS=-fuse-ld=lld cmake -GNinja -B build --log-level=NOTICE \
  -DMLA_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
ninja -C build
