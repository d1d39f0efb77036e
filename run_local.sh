#!/usr/bin/env bash
# Usage: ./run_local.sh [INPUT [OUTPUT]] [ingest flags]
# Installs the environment and ingests. With no input, it reads a generated sample. The output defaults to ./out.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh"
install_environment run
source "$project/scripts/languages.sh"
[[ " $* " == *" --ocr"[\ =]"never "* || " $* " == *" -h "* || " $* " == *" --help "* ]] || find_or_install_english

paths=()
for flag in --input --output; do
    if [ $# -gt 0 ] && [[ "$1" != -* ]]; then
        paths+=("$flag=$1")
        shift
    fi
done
has_input=false has_output=false
for argument in ${paths[@]+"${paths[@]}"} "$@"; do
    case "$argument" in
        --input | --input=* | --input-list | --input-list=* | -h | --help) has_input=true ;;
        --output | --output=*) has_output=true ;;
    esac
done
if ! $has_input; then
    "$venv/bin/python" -P -m pipelines.sample "$project/sample"
    paths+=("--input=$project/sample" --runner=DirectRunner)  # Explicit, so that the sample also tests Beam.
fi
$has_output || paths+=(--output=out)

PATH="$venv/bin:$PATH" exec pagequarry ingest ${paths[@]+"${paths[@]}"} "$@"
