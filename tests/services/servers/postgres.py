"""A temporary PostgreSQL server on loopback."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from tests.services.servers.programs import INSTALL_DIRECTORY, find_free_port, install_conda_package, run_server


@contextlib.contextmanager
def run_postgres():
    """Yield the superuser's URL, with psql, pg_dump and pg_restore of the same release on PATH."""
    port, password = find_free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="pagequarry-postgres") as directory, mock.patch.dict(os.environ):
        popen_options, parent_directory = {"cwd": directory}, INSTALL_DIRECTORY
        if os.geteuid() == 0:
            # PostgreSQL does not run as root, and root's directories may be unreadable to other users.
            popen_options, parent_directory = popen_options | {"user": "nobody", "extra_groups": []}, Path(directory)
            shutil.chown(directory, "nobody")
        prefix = install_conda_package("postgresql", parent_directory)
        os.environ["PATH"] = f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"
        initdb_flags = (
            "--pgdata=data --username=dspace --pwfile=password --auth=scram-sha-256 -E UTF8 --locale=C --no-sync"
        )
        Path(directory, "password").write_text(password)
        subprocess.run(
            [prefix / "bin/initdb", *initdb_flags.split()], check=True, stdout=subprocess.DEVNULL, **popen_options
        )
        settings = f"-D data -h 127.0.0.1 -p {port} --unix_socket_directories="

        def is_ready():
            return subprocess.run(["pg_isready", "--quiet", "--host=127.0.0.1", f"--port={port}"]).returncode == 0

        with run_server(
            [prefix / "bin/postgres", *settings.split()], Path(directory, "log"), is_ready, **popen_options
        ) as server:
            try:
                yield f"postgresql://dspace:{password}@127.0.0.1:{port}/postgres"
            finally:
                # Its subprocesses have separate process groups, so the server must stop them.
                server.send_signal(signal.SIGQUIT)
                server.wait()
