#!/usr/bin/env bash
# Builds a wheel into dist/ for each given Python, and has auditwheel check and tag it for glibc 2.35.
# Usage: scripts/build-wheel.sh [PYTHON...], by default python3. One of 3.12 or later serves all from 3.12 on.
# The build tree stays in build-wheel/, so a further Python compiles only the native module.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly pythons=("${@:-python3}") work=$PWD/build-wheel

# pip's own environment for the build would be at a new path each time, and that clears the tree.
if ! cmp -s scripts/requirements/wheel.txt "$work/tools/wheel.txt"; then
  rm -rf "$work/tools"
  "${pythons[0]}" -m pip install --quiet --target "$work/tools" -r scripts/requirements/wheel.txt
  cp scripts/requirements/wheel.txt "$work/tools"
fi
export PYTHONPATH=$work/tools PATH=$work/tools/bin:$PATH

for python in "${pythons[@]}"; do
  rm -rf "$work/untagged"
  "$python" -m pip wheel --verbose --no-deps --no-build-isolation --config-settings=build-dir="$work/tree" \
    --wheel-dir "$work/untagged" .
  "$python" -m auditwheel repair --plat "manylinux_2_35_$(uname -m)" --wheel-dir dist "$work"/untagged/*.whl
done
