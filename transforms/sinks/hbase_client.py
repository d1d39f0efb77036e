"""Requests to HBase's Thrift server. Each opens a new connection, since the server closes idle ones."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from schemas.codes import UsageError
from schemas.installation import require_extra
from schemas.publishing import Sinks
from transforms.sinks.sink import RowRejectedError, SinkError, TransientSinkError, call_with_retries

_ADDRESS = re.compile(r"(?i)(?:thrift://|hbase://)?([\w.-]+)(?::([0-9]{1,5}))?/?", re.A)
_DEFAULT_PORT = 9090
# Thrift reports every cluster failure as one exception type, with the Java stack trace as its message.
_STACK_FRAME = re.compile(r"\n\s+(at |\.\.\. ).*")
_PERMANENT_ERROR = re.compile("AccessDenied|TableNotFound|TableNotEnabled|NoSuchColumnFamily|NamespaceNotFound")
_ROW_ERROR = re.compile("DoNotRetryIOException|ConstraintException|FailedSanityCheck|IllegalArgument")
_TRANSIENT_ERROR = re.compile(
    "(?i)RetriesExhausted|NotServing|Region|Busy|CallQueue|Time(d ?)?out|Connect|Master|Throttl|Server"
)


class HBaseClient:
    def __init__(self, options: Sinks) -> None:
        match = _ADDRESS.fullmatch((options.hbase or "").strip())
        if not match or int(match[2] or 0) >= 1 << 16:
            raise UsageError("--hbase must be the HOST:PORT of a Thrift server, as in localhost:9090.")
        require_extra("hbase", "happybase", "--hbase")
        self.host, self.port = match[1].lower(), int(match[2] or _DEFAULT_PORT)
        self._transport, self._protocol = options.hbase_transport, options.hbase_protocol
        self._timeout, self._retries = options.sink_timeout, options.sink_retries

    def send_request[Value](self, request: Callable[[Any], Value], has_rows: bool = False) -> Value:
        """Call `request` with a happybase connection, with retries. Raises RowRejectedError only if `has_rows`."""
        return call_with_retries(lambda: self._send_once(request, has_rows), self._retries)

    def _send_once[Value](self, request: Callable[[Any], Value], has_rows: bool) -> Value:
        import happybase  # Importing it generates the module Hbase_thrift.
        import Hbase_thrift
        from thriftpy2.protocol.cybin import ProtocolError
        from thriftpy2.thrift import TException

        settings = {"transport": self._transport, "protocol": self._protocol, "timeout": self._timeout * 1000}
        is_connected = False
        try:
            with contextlib.closing(happybase.Connection(self.host, self.port, **settings)) as connection:
                is_connected = True
                return request(connection)
        except (Hbase_thrift.IOError, Hbase_thrift.IllegalArgument) as error:
            message = error.message.decode(errors="replace") if isinstance(error.message, bytes) else str(error.message)
            message = _STACK_FRAME.sub("", message)
            is_row_error = isinstance(error, Hbase_thrift.IllegalArgument) or _ROW_ERROR.search(message)
            if _PERMANENT_ERROR.search(message):
                raise SinkError(message) from None
            if has_rows and (is_row_error or not _TRANSIENT_ERROR.search(message)):
                raise RowRejectedError(message) from None
            raise TransientSinkError(message) from None
        except (TException, ProtocolError, OSError) as error:
            if not is_connected:
                raise TransientSinkError(f"Cannot connect to the Thrift server at {self.host}:{self.port}.") from None
            cause = f"No response within {self._timeout:g} s" if isinstance(error, TimeoutError) else "Connection lost"
            raise TransientSinkError(
                f"{cause}. Check that the server uses Thrift 1, with --hbase-transport {self._transport} "
                f"and --hbase-protocol {self._protocol}."
            ) from None
