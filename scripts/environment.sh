# Sourced by the run scripts.
# `install_environment NAME [UV SYNC FLAGS]` installs the project and the packages of uv.lock in $venv.

project="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
venv="$project/.venv"
tools_directory="$project/.tools"

# Prints the path of uv. Any python3 can install it. That runs in /, where pyenv does not see our .python-version.
find_or_install_uv() (
    command -v uv && return
    cd /
    export PIP_DISABLE_PIP_VERSION_CHECK=1
    prefix="$tools_directory/uv"
    requirement="uv==$(sed -n '/^name = "uv"$/{n;s/.*"\(.*\)"/\1/p;}' "$project/uv.lock")"
    # Debian ships venv and pip as separate packages, and either one is enough.
    if [ -x "$prefix/bin/uv" ] ||
        { python3 -m venv --clear "$prefix" >/dev/null 2>&1 && "$prefix/bin/pip" install -q "$requirement" >&2; } ||
        python3 -m pip install -q --upgrade --target "$prefix" "$requirement" >&2; then
        echo "$prefix/bin/uv"
    else
        echo "Could not install $requirement from PyPI. Put uv on PATH, or install pip for python3." >&2
        return 1
    fi
)

# Prints the path of an interpreter: an installed one, else uv's build, else conda-forge's. $1 is the path of uv.
find_or_install_python() {
    local version conda prefix
    version="$(cat "$project/.python-version")"
    prefix="$tools_directory/python$version"
    local find_python=("$1" python find --no-project --system)
    "${find_python[@]}" "$version" 2>/dev/null && return
    "${find_python[@]}" "$prefix/bin/python" 2>/dev/null && return
    echo "Python $version is not installed. Downloading it." >&2
    "$1" python install --no-bin "$version" >&2 && "${find_python[@]}" "$version" && return
    if conda="$(command -v micromamba || command -v conda)"; then
        echo "Installing Python $version from conda-forge into $prefix instead." >&2
        rm -rf "$prefix"
        "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
            "python-gil=$version" >&2 && echo "$prefix/bin/python" && return
    fi
    echo "Pagequarry requires Python $version, which could not be downloaded. Put python$version on PATH." >&2
    return 1
}

install_environment() {
    local checksum_file="$venv/$1.installed" expected_checksum uv python
    local compiled_directory="$project/transforms/pdf/engines/interpreter" reinstall=()
    expected_checksum="$(cat "$project"/{uv.lock,pyproject.toml,setup.py} "$compiled_directory"/*.py | cksum)"
    # `git clean` can remove the extension modules and leave the environment.
    compgen -G "$compiled_directory/content.*.so" >/dev/null || reinstall=(--reinstall-package pagequarry)
    # An environment cannot be moved or copied: its scripts contain its absolute path.
    [ -x "$venv/bin/python" ] && [ "$(cat "$venv/project" 2>/dev/null)" -ef "$project" ] || rm -rf "$venv"
    [ "$(cat "$checksum_file" 2>/dev/null)" != "$expected_checksum" ] || [ ${#reinstall[@]} -gt 0 ] || return 0
    echo "Installing into $venv. This is needed only once." >&2
    local -x UV_SYSTEM_CERTS="${UV_SYSTEM_CERTS:-true}"  # Like pip, trust the certificate of a site's proxy.
    uv="$(find_or_install_uv)"
    python="$(find_or_install_python "$uv")"
    command -v "${CXX:-c++}" >/dev/null || echo "Installing requires C and C++ compilers, such as gcc and g++." >&2
    # --inexact keeps the extras that the user has installed.
    UV_PROJECT_ENVIRONMENT="$venv" "$uv" sync --quiet --project "$project" --python "$python" \
        --frozen --inexact --compile-bytecode ${reinstall[@]+"${reinstall[@]}"} "${@:2}"
    "$venv/bin/python" -P -m compileall -q "$project"/{pagequarry,pipelines,transforms,schemas} >&2
    echo "$project" >"$venv/project"
    echo "$expected_checksum" >"$checksum_file"
}
