"""Run the application under waitress, on the loopback interface."""

import contextlib
import logging
import socket
from collections.abc import Callable
from urllib.parse import unquote

from pydantic import HttpUrl, ValidationError
from waitress.server import create_server

from schemas.codes import UsageError
from transforms.search.library import Library
from transforms.web import limits
from transforms.web.app import create_app
from transforms.web.files import FileService

_LOOPBACK = "127.0.0.1"


def run_server(library: Library, port: int, public_url: str | None, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` receives the local URL."""
    hosts, prefix = _parse_public_url(public_url) if public_url is not None else ([], "")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    with listener, contextlib.closing(FileService(library)) as files:
        library.refresh_index()
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            create_app(library, files, hosts),
            sockets=[listener],
            url_prefix=prefix,
            ident="Pagequarry",
            threads=limits.THREAD_COUNT,
            connection_limit=limits.MAX_CONNECTIONS,
            max_request_header_size=limits.MAX_REQUEST_BYTES,
            max_request_body_size=limits.MAX_REQUEST_BYTES,
            asyncore_use_poll=True,
        )
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}{prefix}/")
        server.run()


def _parse_public_url(public_url: str) -> tuple[list[str], str]:
    """Return the normalized host and the path prefix of `public_url`."""
    usage_error = UsageError("--public-url must be like https://search.example.org/ or https://example.org/theses/.")
    try:
        url = HttpUrl(public_url)
    except ValidationError:
        raise usage_error from None
    path = (url.path or "").rstrip("/")
    if not url.host or url.host.startswith(".") or url.username or url.query or url.fragment or unquote(path) != path:
        raise usage_error
    return [url.host], path
