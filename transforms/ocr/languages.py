"""Lookup of Tesseract's language data, and installation hints."""

import glob
import os
import shutil
import sys

from schemas.job import LanguageData

_DIRECTORY_PATTERNS = (
    f"{glob.escape(sys.prefix)}/share/tessdata",
    "/usr/share/tesseract-ocr/*/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
)
# Each package manager, its command, and the name of a language's package.
_INSTALLERS = (
    ("apt-get", "apt-get install -y", "tesseract-ocr-{}"),
    ("dnf", "dnf install -y", "tesseract-langpack-{}"),
    ("pacman", "pacman -S --noconfirm", "tesseract-data-{}"),
    ("apk", "apk add", "tesseract-ocr-data-{}"),
)


def find_language_data(languages: str) -> LanguageData | None:
    """Return the first directory with data for all `languages`. If TESSDATA_PREFIX is set, search only there."""
    prefix = os.environ.get("TESSDATA_PREFIX")
    defaults = (path for pattern in _DIRECTORY_PATTERNS for path in sorted(glob.glob(pattern), reverse=True))
    for directory in [prefix] if prefix else defaults:
        files = [os.path.join(directory, f"{language}.traineddata") for language in languages.split("+")]
        if all(map(os.path.isfile, files)):
            return LanguageData(os.path.abspath(directory), " ".join(str(os.path.getsize(file)) for file in files))
    return None


def _build_install_command(languages: str) -> str | None:
    """Return the command that installs the missing `languages`, or None if no package manager applies."""
    if os.environ.get("TESSDATA_PREFIX"):
        return None
    missing = _list_missing_languages(languages)
    for manager, command, package in _INSTALLERS:
        if shutil.which(manager):
            names = (name.replace("_", "-") if manager == "apt-get" else name for name in missing)
            needs_sudo = sys.platform != "win32" and os.geteuid() != 0
            return " ".join([*(["sudo"] if needs_sudo else []), command, *map(package.format, names)])
    if shutil.which("brew"):
        return "brew install tesseract" if missing == ["eng"] else "brew install tesseract tesseract-lang"
    return None


def format_install_hint(languages: str) -> str:
    missing = _list_missing_languages(languages)
    message = f"Tesseract has no data for {', '.join(missing)}."
    if command := _build_install_command(languages):
        return f"{message} To get it, run: {command}"
    files = " and ".join(f"{language}.traineddata" for language in missing)
    return f"{message} Put {files} in the TESSDATA_PREFIX directory, or unset it and install the system package."


def _list_missing_languages(languages: str) -> list[str]:
    return [language for language in languages.split("+") if not find_language_data(language)] or languages.split("+")
