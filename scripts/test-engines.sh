#!/usr/bin/env bash
# Installs vLLM and SGLang into .engines, on top of .venv, and tests them and transformers in the simulator.
# Usage: scripts/test-engines.sh [full|quick [PYTEST_ARGUMENT...]]
#   full   also downloads SmolLM2-135M, and starts engines with two ranks; the default
#   quick  what CI runs
# It builds first, unless MLA_BUILD_DIR names a finished build.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-full} in
full) selection=("${@:2}") ;;
quick) selection=(-m quick "${@:2}") ;;
*)
  echo "test-engines: the mode must be full or quick, not '$1'" >&2
  exit 1
  ;;
esac
[[ -n ${MLA_BUILD_DIR:-} ]] || scripts/build.sh test

readonly engines=$PWD/.engines requirements=scripts/requirements/engines.txt
export PATH="$PWD/.venv/bin:$PATH" PYTHONPATH="$PWD/python:$engines" OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
if ! cmp -s $requirements "$engines/engines.txt"; then
  echo "test-engines: installing the engines into $engines"
  rm -rf "$engines"
  # Their own requirements are those of a GPU, and another PyTorch.
  pip install -q --no-compile --no-deps --target "$engines" -r $requirements
  cp $requirements "$engines"
fi
# Each of the many processes would otherwise compile the same Python again, which takes longer than its tests.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$engines/cache/python
# The metadata that a wheel of ours has, by which the engines find the checkout.
rm -rf "$engines"/mlac-*.dist-info
python -c 'import sys, scikit_build_core.build as b; b.prepare_metadata_for_build_wheel(sys.argv[1])' "$engines"

# No GPU.
export CUDA_VISIBLE_DEVICES= TRITON_INTERPRET=1 SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND=python
export VLLM_TARGET_DEVICE=cpu VLLM_CPU_CI_ENV=1 VLLM_CPU_OMP_THREADS_BIND=nobind VLLM_ENABLE_V1_MULTIPROCESSING=0
# No network but for the model, and no files in the home directory.
export GLOO_SOCKET_IFNAME=lo SGLANG_HOST_IP=127.0.0.1 VLLM_HOST_IP=127.0.0.1 VLLM_NO_USAGE_STATS=1
export HF_HUB_DISABLE_TELEMETRY=1 VLLM_CACHE_ROOT=$engines/cache

# Each engine changes the state of its process, so each gets its own. Status 5 means that no test was selected.
run_tests() {
  [[ $1 == transformers ]] || export TORCHDYNAMO_DISABLE=1
  # SGLang kills pytest when a worker fails, so what workers print is not held back.
  pytest --quiet --capture=sys --disable-warnings "${selection[@]}" test/Engines/test_"$1"*.py || (($? == 5))
}

declare -A jobs
failed=()
for engine in transformers vllm sglang; do
  run_tests $engine &
  jobs[$engine]=$!
  # The quick tests run side by side. The others start processes of their own.
  [[ ${1:-} == quick ]] || wait $! || true
done
for engine in "${!jobs[@]}"; do
  wait "${jobs[$engine]}" || failed+=("$engine")
done
if ((${#failed[@]})); then
  echo "FAILED: ${failed[*]}" >&2
  exit 1
fi
echo "The engines passed."
