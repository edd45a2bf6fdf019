#!/usr/bin/env bash
# Builds a wheel for each given Python with the default C++ compiler, and checks it with LLVM hidden.
# Usage: scripts/check-wheel.sh [PYTHON...], by default .venv/bin/python. Each needs PyTorch, ptxas and
# the package's dependencies, and is left as it is. Hiding LLVM needs root or user namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || scripts/setup.sh test
readonly pythons=("${@:-$PWD/.venv/bin/python}") most_bytes=$((60 << 20))
work=$(mktemp -d)
readonly work
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH MLA_BUILD_DIR MLA_SIMULATOR MLAC_BUNDLE LD_LIBRARY_PATH ROCM_PATH

# Runs a command for which LLVM, and what only it brought to the system, are empty files.
without_llvm() {
  unshare --map-root-user --mount bash -euc '
    for library in /usr/lib/*-linux-gnu/lib{LLVM,MLIR,edit,icu,xml2,z3,zstd}*.so*; do
      if [[ -f $library && ! -L $library ]]; then mount --bind /dev/null "$library"; fi
    done
    for folder in /usr/lib/llvm-* /usr/lib/*-linux-gnu/amdgcn; do mount -t tmpfs none "$folder"; done
    exec "$@"' hide "$@"
}

# Each command that the wheel puts on PATH, and a kernel that needs the ROCm device libraries.
use_tools() {
  mla-gen --kv-format=mxfp4 >decode.mlir
  mla-opt decode.mlir --mla-lower=stop-after=tile-quantize | mla-eval --compare-with=decode.mlir
  mla-opt decode.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-hsaco -o decode.hsaco
  python -m mlac inputs --kernel=--kv-format=mxfp4 -o in.safetensors
  mla-run decode.hsaco --input=in.safetensors --output=out.safetensors
  mla-opt device-libs.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-hsaco -o device-libs.hsaco
  mla-sim decode.hsaco --list
  mla-lsp-server --version
  python -m mlac bench decode.mlir --kv-lens=100
  mla-tune --latent-dim=128 --shape=1x512 --vary=waves=4 --vary=depth=2 --vary=tile=32,64 --table=table.json
}

check() (
  local python=$1 wheel=$2
  du -h "$wheel"
  if (($(stat -c %s "$wheel") >= most_bytes)); then
    echo "check-wheel: $wheel is not under 60 MiB" >&2
    exit 1
  fi
  cd "$(mktemp -d -p "$work")"
  cp "$OLDPWD/test/Tools/device-libs.mlir" .
  export MLAC_CACHE_DIR=$PWD/cache

  echo "== In a new environment, which gets no PyTorch"
  "$python" -m venv venv
  venv/bin/pip install --quiet --no-compile "$wheel"
  if venv/bin/pip show --quiet torch 2>/dev/null; then
    echo "check-wheel: pip has installed PyTorch" >&2
    exit 1
  fi
  without_llvm venv/bin/python -m mlac selftest
  PATH=$PWD/venv/bin:$PATH without_llvm bash -eo pipefail -c "$(declare -f use_tools); use_tools"

  echo "== Beside PyTorch"
  rm -r cache
  "$python" -m pip install --quiet --no-compile --no-deps --target site "$wheel"
  export PYTHONPATH=$PWD/site
  without_llvm "$python" -m mlac selftest
  without_llvm "$python" -m mlac bundle -o both.zip --target=gfx950 --target=sm_90a --kernel=--softcap=30
)

for python in "${pythons[@]}"; do
  python=$(realpath --no-symlinks "$(command -v "$python")")
  scripts/build-wheel.sh "$python"
  check "$python" "$PWD/$(ls -t dist/*.whl | head -n 1)"
done
echo "The wheels passed."
