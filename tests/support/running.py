"""Run an ingest in this process, or as a subprocess with injected faults."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from pipelines.ingest import ingest
from schemas.options import IngestOptions

WORKERS = 2
PROJECT = Path(__file__).parents[2]
_TIMEOUT_SECONDS = 150


def ingest_in_process(inputs, output_directory, beam_flags=(), **options):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    options = {"ocr": "never", "runner": "DirectRunner"} | options
    return ingest(
        IngestOptions(inputs=inputs, output=output_directory, workers=WORKERS, **options), beam_flags=beam_flags
    )


def wait_until(condition):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition is still false after {_TIMEOUT_SECONDS} seconds."
        time.sleep(0.02)
    return value


def run_python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS, **settings)


class FaultInjection:
    """Applies `rules` to the processes started with `environment`, and reads their event log.

    `injection/sitecustomize.py` documents the rule format.
    """

    def __init__(self, parent_directory, *rules):
        self.directory = Path(tempfile.mkdtemp(prefix="faults", dir=parent_directory))
        (self.directory / "rules").write_text(json.dumps(rules))
        (self.directory / "log").touch()
        search_path = os.pathsep.join(map(str, (Path(__file__).with_name("injection"), PROJECT)))
        self.environment = os.environ | {"PYTHONPATH": search_path, "INJECTED_FAULTS": str(self.directory)}

    def get_events(self, kind):
        lines = (self.directory / "log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["kind"] == kind]

    def wait_for_pause(self):
        return wait_until(lambda: self.get_events("pause"))[0]["pid"]

    def resume_processes(self):
        (self.directory / "released").touch()

    def wait_for_all_exits(self):
        pids = [entry["pid"] for entry in self.get_events("start")]
        assert len(pids) > 1
        wait_until(lambda: not any(map(_is_running, pids)))

    @contextmanager
    def start_ingest(self, inputs, output_directory, *flags, **settings):
        arguments = ["-m", "pipelines.ingest", "--input", inputs, "--output", output_directory, "--workers", WORKERS]
        arguments += ["--ocr=never", *flags]
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.environment} | settings
        with subprocess.Popen([sys.executable, *map(str, arguments)], cwd=PROJECT, text=True, **settings) as process:
            try:
                yield process
            finally:
                process.kill()

    def run_ingest(self, inputs, output_directory, *flags):
        with self.start_ingest(inputs, output_directory, *flags) as process:
            return wait_for_exit(process)


def wait_for_exit(process):
    streams = process.communicate(timeout=_TIMEOUT_SECONDS)
    return subprocess.CompletedProcess(process.args, process.returncode, *streams)


def _is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
