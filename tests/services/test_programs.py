"""Servers do not outlive the test or benchmark that started them."""

import signal

import pytest

from tests.services.servers.programs import find_free_port, is_listening
from tests.support.running import run_python, wait_until

PROGRAM = """
import os, sys
from tests.services.servers.programs import is_listening, run_server

log, port, signal_number = sys.argv[1:]
command = ["sh", "-c", f"{sys.executable} -m http.server -b 127.0.0.1 {port}; :"]
with run_server(command, log, lambda: is_listening(int(port))):
    os.kill(os.getpid(), int(signal_number))
"""


@pytest.mark.parametrize("signal_number", [0, signal.SIGTERM, signal.SIGKILL])
def test_a_server_exits_with_its_parent_process(signal_number, tmp_path):
    port = find_free_port()
    assert run_python("-c", PROGRAM, tmp_path / "log", port, int(signal_number)).returncode == -signal_number
    wait_until(lambda: not is_listening(port))
