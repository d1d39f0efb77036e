"""fake-gcs-server, an emulator of Google Cloud Storage's JSON API."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from tests.services.servers.programs import (
    INSTALL_DIRECTORY,
    find_free_port,
    install_conda_package,
    is_listening,
    run_server,
)

_MODULE = "github.com/fsouza/fake-gcs-server@v1.56.1"


def _install_server():
    directory = INSTALL_DIRECTORY / "fake-gcs-server" / "bin"
    if not (directory / "fake-gcs-server").exists():
        go = shutil.which("go") or install_conda_package("go-nocgo") / "bin/go"
        settings = {"GOBIN": str(directory), "CGO_ENABLED": "0"}
        subprocess.run([go, "install", _MODULE], env=os.environ | settings, check=True)
    return directory / "fake-gcs-server"


@contextlib.contextmanager
def run_fake_gcs(directory, bucket="quarry"):
    """Yield the endpoint of a server with one empty bucket."""
    Path(directory, "gcs", bucket).mkdir(parents=True)
    port = find_free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [
        _install_server(),
        "-backend=memory",
        "-scheme=http",
        "-host=127.0.0.1",
        f"-port={port}",
        "-log-level=error",
    ]
    command += [f"-data={Path(directory, 'gcs')}", f"-external-url={endpoint}"]
    with run_server(command, Path(directory, "gcs.log"), lambda: is_listening(port)):
        yield endpoint
