"""Servers that do not respond, fail during a publish, or use another protocol."""

import http.server
import signal
import subprocess
import sys
import threading

import pytest

from pipelines import publish
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT, wait_for_exit, wait_until
from transforms.sinks.batch_writer import MAX_CONCURRENT_REQUESTS, BatchWriter
from transforms.sinks.sink import BATCH_BYTES, Row, SinkError


def test_no_batch_starts_after_a_failure():
    class FailingSink:
        def put_rows(self, rows):
            attempts.append(rows)
            raise SinkError("The server is down.")

    attempts = []
    with pytest.raises(SinkError, match="down"):
        BatchWriter(FailingSink(), lambda: None).write_rows(
            Row(str(number), "a.pdf", BATCH_BYTES, None) for number in range(20)
        )
    assert len(attempts) == MAX_CONCURRENT_REQUESTS


def test_a_wrong_protocol_or_an_interrupt_exits_with_a_message(
    run_local_ingest, input_directory, output_directory, capsys
):
    class HttpHandler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            self.request.recv(1000)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    with http.server.HTTPServer(("127.0.0.1", 0), HttpHandler) as http_server:
        threading.Thread(target=http_server.handle_request, daemon=True).start()
        assert (
            publish.main([str(output_directory), f"--hbase=127.0.0.1:{http_server.server_port}", "--sink-retries=0"])
            == 1
        )
    assert "Check that the server uses Thrift 1" in capsys.readouterr().err

    request_received, unblock = threading.Event(), threading.Event()
    with run_fake_hbase() as hbase:
        hbase.before_write = lambda batch: request_received.set() or unblock.wait()
        flags = ["--hbase", hbase.address, "--sink-timeout=3600"]
        command = [sys.executable, "-m", "pipelines.publish", output_directory, *flags]
        process = subprocess.Popen(
            command,
            cwd=PROJECT,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            wait_until(request_received.is_set)
            process.send_signal(signal.SIGINT)
            result = wait_for_exit(process)
        finally:
            unblock.set()
            process.kill()
    assert (result.returncode, result.stderr.split()[0]) == (130, "Interrupted.")
