"""The requests to an object store, and the classification and retrying of their errors."""

import contextlib
import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple

from schemas.codes import RunError, UsageError, VersionMismatchError
from transforms.retries import retry_call

MAX_CONCURRENT_REQUESTS = 16  # For each call of `map_io`.
MAX_CONNECTIONS = MAX_CONCURRENT_REQUESTS**2  # Calls of `map_io` may be nested.
CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 5, 30
_MAX_ATTEMPTS, _INITIAL_RETRY_DELAY_SECONDS = 9, 0.1
_RETRY_TIMEOUT_SECONDS, _STARTUP_TIMEOUT_SECONDS = 120.0, 4.0
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)

_retry_timeout = ContextVar("retry_timeout", default=_RETRY_TIMEOUT_SECONDS)


class ObjectMetadata(NamedTuple):
    """`version` is S3's ETag or Google's generation. A `key` that ends in a slash denotes a directory."""

    key: str
    size: int = 0
    version: str = ""
    modified: float = 0


type ListingPage = tuple[list[ObjectMetadata], str | None]  # The objects, and the token of the next page if any.


class StorageUnavailableError(RunError):
    """No object in the bucket can be accessed, so the run stops instead of failing each file."""


class RequestFailure(NamedTuple):
    error: Exception
    is_transient: bool = False


def classify_status(address: str, status: int, code: str) -> RequestFailure:
    """The server's message is omitted, since it may quote an access key or a signature."""
    if code == "NoSuchBucket":
        return RequestFailure(OSError(errno.ENXIO, "there is no such bucket", address))
    if status == 404:
        return RequestFailure(FileNotFoundError(errno.ENOENT, "there is no such object", address))
    if status == 403:
        return RequestFailure(PermissionError(errno.EACCES, f"the bucket denies access: {code}", address))
    if status == 412:
        return RequestFailure(VersionMismatchError(errno.ESTALE, "the object has changed", address))
    error = OSError(errno.EIO, f"the bucket responded with HTTP {status} {code}", address)
    return RequestFailure(error, status in _TRANSIENT_STATUSES)


def build_outage_failure(message: str, is_transient: bool = False) -> RequestFailure:
    return RequestFailure(StorageUnavailableError(message), is_transient)


def classify_connection_error(address: str, error: BaseException) -> RequestFailure:
    return build_outage_failure(f"The server of {address} cannot be reached ({type(error).__name__}).", True)


class BucketClient(ABC):
    """Each abstract method makes a single attempt, and is called through `call_with_retries`."""

    def __init__(self, scheme: str, name: str) -> None:
        self.name, self.address = name, f"{scheme}://{name}"

    @abstractmethod
    def get_metadata(self, key: str) -> ObjectMetadata: ...

    @abstractmethod
    def list_page(self, prefix: str, shallow: bool, token: str | None, page_size: int) -> ListingPage: ...

    @abstractmethod
    def download_object(self, key: str, target: IO[bytes], byte_range: range | None, version: str | None) -> str:
        """Write the object to `target`, and return its version."""

    @abstractmethod
    def write_object(self, key: str, content: bytes, if_version: str | None) -> None:
        """Fail unless the current version is `if_version`. An empty string means no object; None means any."""

    @abstractmethod
    def upload_file(self, key: str, file: Path) -> None: ...

    @abstractmethod
    def copy_object(self, key: str, target_key: str) -> None: ...

    @abstractmethod
    def delete_objects(self, keys: Sequence[str]) -> None:
        """Delete at most 1,000 `keys`. Missing objects are ignored."""

    @abstractmethod
    def classify_error(self, error: BaseException, address: str) -> RequestFailure | None:
        """Return None if `error` does not come from the client library."""

    def call_with_retries[Value](self, key: str, request: Callable[[], Value]) -> Value:
        """Retry transient failures of `request`, and translate the client library's errors."""
        address = f"{self.address}/{key}"

        def is_transient(error: BaseException) -> bool:
            return (failure := self.classify_error(error, address)) is not None and failure.is_transient

        try:
            return retry_call(request, is_transient, _MAX_ATTEMPTS, _INITIAL_RETRY_DELAY_SECONDS, _retry_timeout.get())
        except Exception as error:
            if (failure := self.classify_error(error, address)) is None:
                raise
        raise failure.error  # Outside the handler, since the library's error may quote a key or a signature.


@contextlib.contextmanager
def apply_startup_timeout() -> Iterator[None]:
    """Limit retries to `_STARTUP_TIMEOUT_SECONDS`, and raise storage errors as UsageError."""
    token = _retry_timeout.set(_STARTUP_TIMEOUT_SECONDS)
    try:
        yield
    except StorageUnavailableError as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be used ({error.strerror}).") from error
    finally:
        _retry_timeout.reset(token)
