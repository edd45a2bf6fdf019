#!/usr/bin/env bash
# Builds, compiles an example for each cache format, runs it, and prints its error against float64.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build.sh minimal
export PATH="$PWD/.venv/bin:$PATH" PYTHONPATH="$PWD/python" MLA_BUILD_DIR="$PWD/build"
python examples/demo.py
