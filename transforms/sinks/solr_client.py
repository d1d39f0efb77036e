"""Requests to one Solr collection. The password is used only in the Authorization header."""

import base64
import json
import os
import re
from typing import Any
from urllib.parse import unquote, urlencode

import urllib3

from schemas.codes import UsageError
from schemas.publishing import Sinks
from transforms.sinks.sink import RowRejectedError, SinkError, TransientSinkError, call_with_retries

# The credentials extend to the last @, since passwords are often not percent-encoded.
_URL = re.compile(r"(?is)(?:(https?)://)?(?:(.*)@)?([\w.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?((?:/[\w.~%-]*)*)", re.A)
_ADMIN_PAGE = re.compile(r"/#/([\w.-]+)(/[\w-]*)?$")
_EXAMPLE = "as in http://localhost:8983/solr/pages"
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504, 510)
_MAX_CONNECTIONS = 8


def _parse_url(url: str, collection: str | None) -> tuple[str, str | None]:
    """Return the URL of the collection, and the `user:password` that `url` contained."""
    match = _URL.fullmatch(_ADMIN_PAGE.sub(r"/\1", url.strip()))
    if not match or int(match[4] or 0) >= 1 << 16:
        raise UsageError(f"--solr must be the address of a collection, {_EXAMPLE}.")
    scheme, login, host, port, path = match.groups()
    segments = [segment for segment in path.split("/") if segment] or ["solr"]
    if len(segments) > 2 and segments[-3] == "solr" and segments[-1] in ("update", "select"):
        segments.pop()
    if collection is not None:
        if not re.fullmatch(r"[\w.-]+", collection := collection.strip(), re.A):
            raise UsageError("--solr-collection may contain only letters, digits, dots, hyphens and underscores.")
        if segments[-2:-1] == ["solr"] and segments[-1] != collection:
            raise UsageError(f"--solr names the collection {segments[-1]}, and --solr-collection another.")
        segments += [collection] if segments[-1] != collection else []
    elif segments == ["solr"]:
        raise UsageError(f"--solr names no collection. Add it, {_EXAMPLE}, or give --solr-collection.")
    return f"{scheme or 'http'}://{host}{f':{port}' if port else ''}/".lower() + "/".join(segments), login


class SolrClient:
    def __init__(self, options: Sinks) -> None:
        assert options.solr is not None
        self.url, self._login = _parse_url(options.solr.get_secret_value(), options.solr_collection)
        self._timeout, self._retries = options.sink_timeout, options.sink_retries
        self._pool: urllib3.PoolManager | None = None

    @property
    def has_password(self) -> bool:
        return ":" in (self._login or "")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def send_request(self, path: str, body: bytes | None = None, **parameters: object) -> Any:
        """Send a GET, or a POST if there is a JSON `body`, with retries. Return the decoded response."""
        url = f"{self.url}/{path}?{urlencode(parameters | {'wt': 'json'})}"
        return call_with_retries(lambda: self._send_once(url, body), self._retries)

    def _send_once(self, url: str, body: bytes | None) -> Any:
        self._pool = self._pool or urllib3.PoolManager(maxsize=_MAX_CONNECTIONS, timeout=self._timeout, retries=False)
        headers = {"Content-Type": "application/json"} if body else {}
        try:
            response = self._pool.request(
                "POST" if body else "GET", url, body, headers=headers | self._build_auth_header()
            )
        except urllib3.exceptions.SSLError as error:
            raise SinkError(f"TLS failed ({error}). Set SSL_CERT_FILE to use a private CA.") from None
        except urllib3.exceptions.NewConnectionError as error:
            raise TransientSinkError(f"Cannot connect ({error.__cause__}).") from None
        except urllib3.exceptions.TimeoutError:
            raise TransientSinkError(f"No response within {self._timeout:g} s (--sink-timeout).") from None
        except urllib3.exceptions.HTTPError as error:
            raise TransientSinkError(f"Connection lost ({error}).") from None
        return _parse_response(response.status, response.data)

    def _build_auth_header(self) -> dict[str, str]:
        user, _, password = map(unquote, (self._login or "").partition(":"))
        user, password = user or os.environ.get("SOLR_USER", ""), password or os.environ.get("SOLR_PASSWORD", "")
        login = base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
        return {"Authorization": f"Basic {login}"} if password else {}


def _parse_response(status: int, data: bytes) -> Any:
    """Return the JSON body, or raise. Only Solr's JSON is quoted, since a proxy's error page may echo the headers."""
    try:
        response = json.loads(data)
    except ValueError:
        response = None
    if status == 200 and isinstance(response, dict):
        return response
    error = response.get("error") if isinstance(response, dict) else None
    error = error if isinstance(error, dict) else {}
    details = (detail for detail in error.get("details") or () if isinstance(detail, dict))
    lines = dict.fromkeys(line for detail in details for line in detail.get("errorMessages", ()))
    message = f"HTTP {status}. {' '.join(lines) or error.get('msg') or ''}"
    if status in _TRANSIENT_STATUSES:
        raise TransientSinkError(message)
    if status in (400, 409, 413):
        raise RowRejectedError(message)
    if status in (401, 403):
        raise SinkError(f"Access denied (HTTP {status}). Check SOLR_USER, SOLR_PASSWORD and the user's permissions.")
    if status in (404, 405):
        raise SinkError(f"There is no such collection (HTTP {status}). Create it first: bin/solr create -c NAME")
    raise SinkError(f"Unexpected response for a Solr collection: HTTP {status}. Check --solr.")
