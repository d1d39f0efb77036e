"""A Dask scheduler and workers on loopback, each with separate directories and without Pagequarry's code."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import distributed

from tests.services.servers.programs import ISOLATED_ENVIRONMENT, find_free_port, is_listening, run_server

_SHORT_TIMEOUT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "8s"}  # For connections to a killed worker.


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list

    @property
    def flags(self):
        return ["--runner=DaskRunner", f"--dask_client_address={self.address}"]


@contextlib.contextmanager
def run_dask_cluster(directory, environments):
    """Start a single-threaded worker for each item of `environments`, a mapping of extra environment variables."""
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"

    def start_process(name, arguments, environment, is_ready):
        process_directory = Path(directory, name)
        (process_directory / "tmp").mkdir(parents=True)
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        environment_variables = (
            os.environ
            | ISOLATED_ENVIRONMENT
            | {"TMPDIR": str(process_directory / "tmp")}
            | _SHORT_TIMEOUT
            | environment
        )
        return run_server(
            [*command, "--dashboard-address=127.0.0.1:0"],
            process_directory / "log",
            is_ready,
            cwd=process_directory,
            env=environment_variables,
        )

    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            start_process("scheduler", ["scheduler", f"--port={port}"], {}, lambda: is_listening(port))
        )
        worker = ["worker", address, "--nthreads=1", "--no-nanny"]
        workers = [
            stack.enter_context(start_process(f"worker-{number}", worker, environment, lambda: True))
            for number, environment in enumerate(environments)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield Cluster(address, scheduler, workers)
