#!/usr/bin/env bash
# Checks the format and style of the C, C++ and Python under the given paths (default: all of it).
# Needs a finished build, since clang-tidy uses its flags, generated files and precompiled header.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH="$PWD/.venv/bin:$PATH"
readonly build=${MLA_BUILD_DIR:-build}
readonly paths=("${@:-.}")
if [[ ! -f $build/compile_commands.json ]]; then
  echo "lint: $build/compile_commands.json is missing; run scripts/build.sh first" >&2
  exit 1
fi

# Runs a command on the files whose extension matches a pattern, leaving out build products.
on_files() {
  find "${paths[@]}" \( -type d \( -name 'build*' -o -name '.?*' -o -name dist \) \) -prune -o \
    -type f -regextype posix-extended -regex ".*\.($1)" -print0 | xargs -0 -r "${@:2}"
}

status=0
on_files 'c|cpp|h' clang-format-22 --dry-run --Werror || status=1
on_files py ruff check --quiet || status=1
on_files py ruff format --check --quiet || status=1
mypy --no-error-summary || status=1
on_files 'c|cpp' -n1 -P2 clang-tidy-22 --quiet -p "$build" || status=1
exit $status
