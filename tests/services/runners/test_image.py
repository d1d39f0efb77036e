"""Run the Dockerfile's Python steps in a virtual environment, and build Dataflow's graph offline in it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zlib

import pytest

from tests.services.servers.programs import INSTALL_DIRECTORY
from tests.support.files import make_pdf, write_files
from tests.support.manual import find_commands
from tests.support.running import PROJECT, FaultInjection
from tests.support.tables import read_statuses
from transforms.workers.wheel_builder import write_wheel

DOCKERFILE = (PROJECT / "Dockerfile").read_text()
LOCK = (PROJECT / "uv.lock").read_text()
DATAFLOW = "--project=demo --region=us-central1 --temp_location=gs://demo-bucket/tmp --no_auth".split()
DATAFLOW += ["--sdk_container_image=example.invalid/pagequarry:1"]
GRAPH = """
import json, sys
from apache_beam.portability.api import beam_runner_api_pb2 as model
from pipelines.runners import build_dry_run_graph
from schemas.options import IngestOptions

options = IngestOptions(inputs=["gs://demo-bucket/in"], output="gs://demo-bucket/out", runner="DataflowRunner")
graph = build_dry_run_graph(options, sys.argv[1:]).components
(worker,) = graph.environments.values()
print(json.dumps({
    "steps": {step.unique_name: step.spec.urn for step in graph.transforms.values()},
    "image": model.DockerPayload.FromString(worker.payload).container_image,
    "staged": [model.ArtifactStagingToRolePayload.FromString(f.role_payload).staged_name for f in worker.dependencies],
}))
"""
COMMANDS = """
import json, sys
from pipelines.ingest import main

sys.exit(max(main([*call, "--dry_run=true", "--no_auth"]) for call in json.loads(sys.argv[1])))
"""


@pytest.fixture(scope="module")
def image_python(tmp_path_factory):
    """The image's interpreter. Its environment is cached by the checksum of uv.lock."""
    environment, context = INSTALL_DIRECTORY / f"image-{zlib.crc32(LOCK.encode())}", tmp_path_factory.mktemp("context")
    uv_variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment), "UV_PYTHON": sys.executable}
    for command, *words in map(str.split, filter(str.strip, DOCKERFILE.splitlines())):
        if command == "COPY" and not words[0].startswith("--from"):
            (context / words[-1]).mkdir(exist_ok=True)
            for source in (PROJECT / name for name in words[:-1]):
                if source.is_dir():
                    shutil.copytree(source, context / words[-1], dirs_exist_ok=True)
                else:
                    shutil.copy(source, context / words[-1])
        elif command == "RUN" and words[0] == "uv":
            subprocess.run([sys.executable, "-m", *words, "--quiet"], cwd=context, env=uv_variables, check=True)
    return environment / "bin/python"


def run_offline(python, tmp_path, *arguments):
    """Run `python` with `arguments`, assert that it opened no connection, and return its stdout."""
    injection = FaultInjection(tmp_path)
    environment = injection.environment | {"PYTHONPATH": str(PROJECT / "tests/support/injection")}
    (empty := injection.directory / "empty").mkdir()
    result = subprocess.run([python, *arguments], cwd=empty, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert injection.get_events("start")
    assert injection.get_events("network") == []
    assert list(empty.iterdir()) == []
    return result.stdout


def test_the_image_has_the_versions_of_the_lock():
    versions = {package["name"]: package.get("version") for package in tomllib.loads(LOCK)["package"]}
    assert f"ARG BEAM={versions['apache-beam']}\n" in DOCKERFILE
    assert f" uv=={versions['uv']}\n" in DOCKERFILE
    assert f"ARG PYTHON={(PROJECT / '.python-version').read_text()}" in DOCKERFILE


def test_the_image_reads_a_file(image_python, input_directory, output_directory, tmp_path):
    write_files(input_directory, {"a.pdf": make_pdf()})
    run_offline(
        image_python, tmp_path, "-m", "pipelines.ingest", f"--input={input_directory}", f"--output={output_directory}"
    )
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "ok"}


def test_the_image_satisfies_the_requirements_of_the_worker_wheel(image_python, tmp_path):
    """Beam's entry point installs the wheel, and must not need a package index for that."""
    pip = [sys.executable, "-m", "pip", "--python", image_python, "install", "--dry-run", "--no-index"]
    result = subprocess.run([*pip, write_wheel(tmp_path)], capture_output=True, text=True)
    assert re.search(r"Would install pagequarry.worker-\S+\n", result.stdout), result.stderr


def test_the_dataflow_graph_specifies_the_image_and_stages_the_worker_wheel(image_python, tmp_path):
    graph = json.loads(run_offline(image_python, tmp_path, "-c", GRAPH, *DATAFLOW))
    assert graph["image"] == "example.invalid/pagequarry:1"
    assert [name for name in graph["staged"] if re.fullmatch(r"pagequarry_worker-.*\.whl", name)]
    assert "extra_packages.txt" in graph["staged"]
    # Without a shuffle before each of these steps, Dataflow would fuse them and run them on one machine.
    for step in (
        "ExtractPages/First ranges",
        "ExtractPages/Other ranges",
        "ExtractPages/OCR pages",
        "WriteShards/Write",
    ):
        assert graph["steps"][f"Ingest/{step}/Group"] == "beam:transform:group_by_key:v1"
        assert graph["steps"][f"Ingest/{step}/Work"] == "beam:transform:pardo:v1"


def test_the_manuals_submissions_build_their_graphs(image_python, tmp_path):
    commands = find_commands(PROJECT / "docs/clusters.md", {"PROJECT": "demo", "REGISTRY": "example.invalid"})
    stdout = run_offline(image_python, tmp_path, "-c", COMMANDS, json.dumps([command[1:] for command in commands]))
    built = re.findall(r"(?m)^Dry run: .* for (\w+)Runner\. Nothing was submitted or written\.$", stdout)
    assert built == ["Dask", "Flink", "Spark", "Dataflow"]
