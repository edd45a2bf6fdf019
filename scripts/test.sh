#!/usr/bin/env bash
# Builds, then runs every test. A stage that fails does not stop the later ones.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build.sh test
export PATH="$PWD/.venv/bin:$PATH" PYTHONPATH="$PWD/python" MLA_BUILD_DIR="$PWD/build"
# The tests already run side by side.
export OPENBLAS_NUM_THREADS=1
# Many tests start a Python, which would otherwise compile PyTorch's source each time.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$PWD/build/pycache

failed=()
stage() {
  local start=$SECONDS
  echo "== $*"
  "$@" || failed+=("$1")
  echo "== $1 took $((SECONDS - start)) s"
}

stage lit --succinct --verbose build/test
stage pytest --quiet --numprocesses="$(nproc)" test

if ((${#failed[@]})); then
  echo "FAILED: ${failed[*]}" >&2
  exit 1
fi
echo "All tests passed."
