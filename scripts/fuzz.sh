#!/usr/bin/env bash
# Fuzzes the runtime's object reader, the tensor-file reader and the simulator under ASan and UBSan.
# Usage: scripts/fuzz.sh [SECONDS for each, default 600]. Findings land in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test
CC=clang-22 CXX=clang++-22 cmake -GNinja -B build-fuzz \
  -DMLA_BUILD_COMPILER=OFF -DMLA_BUILD_FUZZERS=ON
ninja -C build-fuzz mla-fuzz-object mla-fuzz-safetensors mla-fuzz-simulator
.venv/bin/python test/Fuzz/seeds.py build-fuzz/corpus
.venv/bin/python test/Simulator/fuzz_seeds.py build-fuzz/corpus/simulator
for reader in object safetensors simulator; do
  "build-fuzz/bin/mla-fuzz-$reader" "build-fuzz/corpus/$reader" -max_total_time="${1:-600}" \
    -timeout=10 -print_final_stats=1 -artifact_prefix="build-fuzz/$reader-"
done
