#!/usr/bin/env bash
# Installs what is missing on Debian 12: system packages, and a Python environment in .venv.
# Usage: scripts/setup.sh [LEVEL]. Each level includes those before it:
#   minimal  for building and for the demo
#   test     adds PyTorch, which takes 5 GB, and the test runners
#   lint     adds the linters; the default
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  ca-certificates clang-22 cmake g++ git liblld-22-dev libmlir-22-dev lld-22 llvm-22-dev mlir-22-tools
  ninja-build nlohmann-json3-dev python3-dev python3-venv rocm-device-libs
)
levels=(minimal)
case ${1:-lint} in
lint)
  packages+=(clang-format-22 clang-tidy-22 libclang-22-dev)
  levels+=(lint)
  ;&
test)
  packages+=(dpkg-dev file libamdhip64-dev libclang-rt-22-dev llvm-22-tools)
  levels+=(test)
  ;;
minimal) ;;
*)
  echo "setup: the level must be minimal, test or lint, not '$1'" >&2
  exit 1
  ;;
esac
readonly ptxas_package=nvidia-cuda-nvcc==13.0.88

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_system_packages() {
  local package missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "setup: installing ${missing[*]}"
  # An unrelated source that cannot be reached should not stop the installation.
  as_root apt-get update -q || echo "setup: some package lists could not be updated" >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  [[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
  # Makes the checkout's `mlac` package importable.
  echo "$PWD/python" >"$(site_packages)/mlac.pth"
  local level
  for level in "${levels[@]}"; do
    cmp -s "scripts/requirements/$level.txt" ".venv/$level.txt" && continue
    echo "setup: installing the Python packages of level $level into .venv"
    .venv/bin/pip install -q --no-compile -r "scripts/requirements/$level.txt"
    cp "scripts/requirements/$level.txt" .venv
  done
}

install_ptxas() {
  if command -v ptxas >/dev/null || [[ -x .venv/bin/ptxas ]]; then return; fi
  echo "setup: installing ptxas into .venv"
  .venv/bin/pip install -q --no-deps "$ptxas_package"
  ln -sfr "$(site_packages)/nvidia/cu13/bin/ptxas" .venv/bin/ptxas
}

site_packages() {
  .venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

if ! command -v dpkg-query >/dev/null; then
  echo "setup: this script needs Debian 12; elsewhere, install the equivalents of: ${packages[*]}" >&2
  exit 1
fi
install_system_packages
install_python_packages
[[ ${1:-} == minimal ]] || install_ptxas
