#!/usr/bin/env bash
# Rewrites docs/reference from the TableGen files under dialects/. Needs a configured build.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly build=${MLA_BUILD_DIR:-build}
cmake --build "$build" --target mla-reference
rm -rf docs/reference
cp -r "$build/docs/reference" docs/reference
