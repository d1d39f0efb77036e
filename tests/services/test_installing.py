"""Build the distribution from the files that git tracks, and install it without extras."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from pipelines.sample import write_sample
from tests.support.running import PROJECT

pytestmark = pytest.mark.timeout(600)

_PACKAGES = ("pagequarry", "pipelines", "schemas", "transforms")
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def capture_stdout(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, env=_ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_uv(*arguments):
    return capture_stdout(sys.executable, "-m", "uv", *arguments)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new git repository with a copy of the working tree, including uncommitted changes."""
    directory = tmp_path_factory.mktemp("repository")
    for name in _PACKAGES:
        shutil.copytree(PROJECT / name, directory / name)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, directory)
    for step in ("init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m test"):
        capture_stdout("git", *step.split(), cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The wheel, built from the source distribution."""
    directory = tmp_path_factory.mktemp("built")
    run_uv("build", "--python", sys.executable, "--out-dir", directory, repository)
    return next(directory.glob("*.whl"))


def test_the_lock_matches_pyproject_and_names_only_the_public_index():
    run_uv("lock", "--check", "--project", PROJECT)
    locations = re.findall(r'\b(?:registry|url|git|path) = "(\w+://[^/"]*|[^"]*)', (PROJECT / "uv.lock").read_text())
    assert set(locations) == {"https://pypi.org", "https://files.pythonhosted.org"}


def test_the_wheel_contains_exactly_the_files_of_the_packages(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    extensions = {name for name in names if name.endswith(".so")}
    assert {name.split("/")[-1].split(".")[0] for name in extensions} == {"tokenizer", "cmaps", "content", "lines"}
    assert names - extensions == set(capture_stdout("git", "ls-files", *_PACKAGES, cwd=repository).splitlines())
    assert "transforms/web/templates/base.html" in names


@pytest.mark.parametrize("origin", ["wheel", "git", "editable"])
def test_directories_with_the_same_names_do_not_shadow_the_packages(origin, repository, wheel, tmp_path):
    programs, working_directory = tmp_path / "venv/bin", tmp_path / "my project"
    venv.create(programs.parent, symlinks=True)
    requirements = {"wheel": [wheel], "git": [f"git+{repository.as_uri()}"], "editable": ["--editable", repository]}
    constraints = tmp_path / "constraints.txt"
    constraints.write_text(run_uv("export", "--project", PROJECT, "--frozen", "--no-hashes", "--no-emit-project"))
    run_uv("pip", "install", "--python", programs / "python", "--constraints", constraints, *requirements[origin])
    write_sample(working_directory / "pdfs")
    for name in _PACKAGES:
        (working_directory / name).mkdir()
    for name in ("schemas", "transforms"):
        (working_directory / name / "__init__.py").write_text(
            "raise SystemExit('The package of the user was imported.')"
        )

    script = [programs / "pagequarry"]
    as_module = [programs / "python", "-m", "pipelines"]
    first, second = (as_module, script) if origin == "editable" else (script, as_module)
    assert "303 pages" in capture_stdout(*first, "ingest", "--input=pdfs", "--output=out", cwd=working_directory)
    hits = capture_stdout(*second, "search", "out", '"upper gallery"', "--json", "--limit=1", cwd=working_directory)
    assert len(json.loads(hits)["matches"][0]["boxes"]) == 1
    assert capture_stdout(*script, "--version", cwd=working_directory) == f"pagequarry {wheel.name.split('-')[1]}\n"
    assert "Search an output" in capture_stdout(*script, "--help", cwd=working_directory)
