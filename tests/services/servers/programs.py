"""Install server programs, and run them on loopback as context managers."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

INSTALL_DIRECTORY = Path(os.environ.get("PAGEQUARRY_SERVERS") or Path(__file__).parents[3] / ".servers")
# For cluster workers: hides the checkout, and enables bytecode files, which show which copy of the code ran.
ISOLATED_ENVIRONMENT = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}


def install_conda_package(package, parent_directory=INSTALL_DIRECTORY):
    """Install `package` from conda-forge if necessary, and return its prefix."""
    prefix = parent_directory / package.replace("=", "-")
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"Cannot install {package}: micromamba is not on PATH.")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", package]
        subprocess.run(command, check=True)
        (prefix / "installed").touch()
    return prefix


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_server(command, log, is_ready, timeout_seconds=120, **popen_options):
    """Start `command`, wait until `is_ready()`, and yield the process. On exit, kill its process group.

    A watchdog shell sends the signal when its stdin closes, so that the server also ends if this process is killed.
    """
    with open(log, "ab") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, **popen_options)
    kill = ["sh", "-c", f"read _; kill -KILL -{process.pid} 2>/dev/null"]
    watchdog = subprocess.Popen(kill, stdin=subprocess.PIPE, start_new_session=True)
    try:
        deadline = time.monotonic() + timeout_seconds
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} failed to start:\n{Path(log).read_text(errors='replace')[-4000:]}")
            time.sleep(0.2)
        yield process
    finally:
        watchdog.communicate(b"\n")
        process.wait()
