#!/usr/bin/env bash
# Usage: ./run_tests.sh [services] [pytest arguments]
# Installs the environment, lints, checks types and runs the tests.
# With `services`, it runs only the tests that need servers, a cluster or a browser, and installs those if necessary.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh"
# Google's libraries slow every import of Beam, so only the workers' image has the dataflow extra.
packages=(--group test --all-extras --no-extra dataflow --no-extra all)
if [ "${1:-}" = services ]; then
    venv="$venv-services"  # Separate, because Beam starts more slowly if pandas is installed.
    install_environment services "${packages[@]}" --group loaders
else
    install_environment test "${packages[@]}"
fi
source "$project/scripts/languages.sh"
find_or_install_english
cd "$project"
export PATH="$venv/bin:$PATH"

if [ "${1:-}" = services ]; then
    exec scripts/with_browser.sh "$venv/bin/pytest" tests/services "${@:2}"
fi
ruff check .
ruff format --check --quiet .
lint-imports --no-cache --no-logo
mypy
# Checking for Windows finds calls to platform-specific functions.
mypy --platform win32 --cache-dir .mypy_cache/win32 pagequarry pipelines transforms schemas
pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal "$@"
