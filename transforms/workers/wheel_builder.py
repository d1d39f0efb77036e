"""Package the running code as a wheel for remote Beam workers."""

import base64
import functools
import hashlib
import itertools
import re
import tomllib
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from transforms.versioning import get_library_versions

_ROOT = Path(__file__).parents[2]
_PACKAGES = ("schemas", "transforms")
_PREINSTALLED_PACKAGES = ("apache-beam", "pagequarry")
_WHEEL = "Wheel-Version: 1.0\nGenerator: pagequarry\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@functools.cache
def compute_code_hash() -> str:
    digest = hashlib.sha256()
    for name, content in _read_files("*.py"):
        digest.update(name.encode() + hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


def write_wheel(directory: Path) -> Path:
    """Write the wheel into `directory`. It is a separate distribution, so it does not replace an installed one."""
    version = f"0+{compute_code_hash()}x"  # The "x" prevents installers from normalizing an all-digit hash.
    name = f"pagequarry_worker-{version}"
    metadata_lines = ["Metadata-Version: 2.1", "Name: pagequarry-worker", f"Version: {version}"]
    metadata_lines += [f"Requires-Dist: {requirement}" for requirement in _list_requirements()]
    # Python imports an extension module only on the platform in its suffix, so the wheel installs on any platform.
    files = dict(_read_files("*.py")) | dict(_read_files(f"*{EXTENSION_SUFFIXES[0]}"))
    files[f"{name}.dist-info/METADATA"] = "".join(f"{line}\n" for line in metadata_lines).encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = "".join(f"{path},sha256={_compute_checksum(content)},{len(content)}\n" for path, content in files.items())
    files[f"{name}.dist-info/RECORD"] = f"{record}{name}.dist-info/RECORD,,\n".encode()
    with zipfile.ZipFile(wheel := directory / f"{name}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return wheel


def _read_files(pattern: str) -> Iterator[tuple[str, bytes]]:
    for path in sorted(path for package in _PACKAGES for path in (_ROOT / package).rglob(pattern)):
        yield path.relative_to(_ROOT).as_posix(), path.read_bytes()


def _list_requirements() -> Iterator[str]:
    """Yield the project's requirements, including the extras that are installed on the driver."""
    if (pyproject := _ROOT / "pyproject.toml").exists():
        project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
        declared = list(itertools.chain(project["dependencies"], *project["optional-dependencies"].values()))
    else:
        declared = metadata.requires("pagequarry") or []
    for requirement in dict.fromkeys(entry.partition(";")[0].strip() for entry in declared):
        name = re.split(r"[^\w.-]", requirement)[0]
        if name not in _PREINSTALLED_PACKAGES and (installed := next(iter(metadata.distributions(name=name)), None)):
            yield f"{name}=={installed.version}" if name in get_library_versions() else requirement


def _compute_checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
