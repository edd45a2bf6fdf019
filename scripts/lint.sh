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

# Runs a command on the files that git tracks or would track, if their extension matches a pattern.
on_files() {
  local file
  git ls-files -z --cached --others --exclude-standard -- "${paths[@]}" |
    while IFS= read -rd '' file; do
      if [[ $file =~ \.($1)$ && -f $file ]]; then printf '%s\0' "$file"; fi
    done | xargs -0 -r "${@:2}"
}

status=0
on_files 'c|cpp|h' clang-format-22 --dry-run --Werror || status=1
on_files py ruff check --quiet || status=1
on_files py ruff format --check --quiet || status=1
mypy --no-error-summary || status=1
on_files 'c|cpp' python scripts/tidy.py --build="$build" --own-scope || status=1
exit $status
