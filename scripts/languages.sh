# Sourced by the run scripts, after install_environment. `find_or_install_english` never fails: without the data,
# the run's summary reports what is missing.

# Both functions unpack a package into the current directory, which needs no root and does not modify the system.
unpack_from_apt() {
    command -v apt-get >/dev/null || return
    # The second attempt downloads private package lists, because the system's may be stale or, in a container, absent.
    local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Retries=0)
    mkdir -p lists/partial cache
    apt-get download tesseract-ocr-eng || { "${apt[@]}" update && "${apt[@]}" download tesseract-ocr-eng; } || return
    dpkg-deb --extract tesseract-ocr-eng_*.deb unpacked
}

unpack_from_conda_forge() {
    local conda
    conda="$(command -v micromamba || command -v conda)" || return
    "$conda" create --quiet --yes --no-deps --prefix "$PWD/unpacked" --override-channels --channel conda-forge tesseract
}

download_english() (
    directory="$(mktemp -d)" && trap 'rm -rf "$directory"' EXIT && cd "$directory" || return
    { unpack_from_apt || unpack_from_conda_forge; } >/dev/null 2>&1 </dev/null || return
    # Rename after copying, so that an interrupted copy leaves no truncated file.
    mkdir -p "$venv/share/tessdata" &&
        cp "$(find unpacked -name eng.traineddata)" "$venv/share/tessdata/partial" &&
        mv "$venv/share/tessdata/partial" "$venv/share/tessdata/eng.traineddata"
)

find_or_install_english() {
    local cache_file="$venv/english.path"
    [ -z "${TESSDATA_PREFIX:-}" ] && [ ! -f "$(cat "$cache_file" 2>/dev/null)/eng.traineddata" ] || return 0
    if "$venv/bin/python" -P -c 'from transforms.ocr.languages import find_language_data
print(find_language_data("eng").directory)' >"$cache_file" 2>/dev/null; then
        return
    fi
    echo "Fetching Tesseract's English data into $venv, for OCR." >&2
    download_english || echo "The download failed, so scans will be marked needs_ocr." >&2
}
