"""An HTTP proxy for a test server, which records requests and injects faults."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay_request(self):
        relay = self.server
        request = Request(self.command, unquote(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0)))
        fault = relay.fault(request)
        if isinstance(fault, int):
            self._send_reply(fault, [("Content-Length", "0")], b"")
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with contextlib.closing(http.client.HTTPConnection(relay.target, timeout=60)) as connection:
            connection.request(self.command, self.path, request.body, headers)
            response = connection.getresponse()
            body = response.read()
        relay.log.append((request, len(body)))
        response_headers = [pair for pair in response.getheaders() if pair[0].lower() != "transfer-encoding"]
        response_headers += [] if response.getheader("Content-Length") else [("Content-Length", str(len(body)))]
        self.close_connection = fault in ("no response", "truncated response")
        if fault != "no response":
            self._send_reply(
                response.status, response_headers, body[: len(body) // 2] if fault == "truncated response" else body
            )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay_request

    def _send_reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Relay(ThreadingHTTPServer):
    """`fault(request)` returns None, an HTTP status code, "no response" or "truncated response"."""

    request_queue_size = 256

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.endpoint = urlsplit(endpoint).netloc, f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.fault, self.log = lambda request: None, []

    def handle_error(self, request, client_address):
        """Ignore connection errors, because tests kill clients deliberately."""


@contextlib.contextmanager
def run_relay(endpoint):
    with Relay(endpoint) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
