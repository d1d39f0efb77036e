"""Installation of language data by the run scripts, with stub package managers."""

import subprocess

import pytest

from tests.support.running import PROJECT
from transforms.ocr import languages


def test_the_command_names_the_missing_packages(monkeypatch):
    monkeypatch.delenv("TESSDATA_PREFIX", raising=False)
    monkeypatch.setattr(languages, "find_language_data", lambda name: name == "eng")
    monkeypatch.setattr(languages.shutil, "which", lambda name: name == "apt-get")
    monkeypatch.setattr(languages.os, "geteuid", lambda: 1000)
    assert languages.format_install_hint("eng+chi_sim").endswith("run: sudo apt-get install -y tesseract-ocr-chi-sim")


@pytest.mark.parametrize(
    ("apt", "conda", "data"),
    [("true", "true", "apt"), ("[ -e updated ]", "true", "apt"), ("false", "true", "conda"), ("false", "false", None)],
)
def test_data_is_installed_from_the_first_available_source_and_failure_is_not_fatal(tmp_path, apt, conda, data):
    unpack = "mkdir -p unpacked/any && echo {} > unpacked/any/eng.traineddata"
    programs = {
        "python": "false",
        "apt-get": f'case "$*" in *update) touch updated ;; *download*) {apt} ;; *) false ;; esac',
        "dpkg-deb": unpack.format("apt"),
        "micromamba": f"{conda} && {unpack.format('conda')}",
    }
    (tmp_path / "bin").mkdir()
    for name, body in programs.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    script = 'unset TESSDATA_PREFIX; venv="$0"; PATH="$0/bin:$PATH"; . scripts/languages.sh; find_or_install_english'
    process = subprocess.run(["bash", "-euc", script, tmp_path], cwd=PROJECT, capture_output=True, check=True)
    installed = {path.name: path.read_text().strip() for path in tmp_path.glob("share/tessdata/*")}
    assert installed == ({"eng.traineddata": data} if data else {})
    assert (b"needs_ocr" in process.stderr) == (data is None)
