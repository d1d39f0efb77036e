"""The client of Google Cloud Storage."""

import contextlib
import functools
import http.client
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import requests
import urllib3
from google.api_core.exceptions import GoogleAPICallError, NotFound
from google.auth import exceptions as auth
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption

from transforms.filesystems.buckets import client
from transforms.filesystems.buckets.client import BucketClient, ListingPage, ObjectMetadata, RequestFailure

_TIMEOUTS = client.CONNECT_TIMEOUT_SECONDS, client.READ_TIMEOUT_SECONDS
_REQUEST_OPTIONS: dict[str, Any] = {"retry": None, "timeout": _TIMEOUTS}
_SETTINGS = ("STORAGE_EMULATOR_HOST", "GOOGLE_APPLICATION_CREDENTIALS")
_CHUNK_BYTES = 16 << 20  # The buffer size of an upload.
_LISTING_FIELDS = "items(name,size,generation,timeCreated),prefixes,nextPageToken"
_CONNECTION_ERRORS = (
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    http.client.HTTPException,
    auth.TransportError,
    ConnectionError,
    DataCorruption,
)

_client_lock = threading.Lock()


@functools.lru_cache(4)
def _get_client(*settings: str | None) -> Any:
    """`settings` are only the cache key: the library reads them from the environment itself."""
    try:
        library_client = Client(project=None)
    except auth.DefaultCredentialsError:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise
        library_client = Client.create_anonymous_client()  # For public buckets.
    # The library has no option for the pool size, and logs a warning for each connection beyond ten.
    for adapter in library_client._http.adapters.values():
        adapter.init_poolmanager(1, client.MAX_CONNECTIONS)
    return library_client


class GcsClient(BucketClient):
    def __init__(self, name: str) -> None:
        super().__init__("gs", name)

    @property
    def _bucket(self) -> Any:
        with _client_lock:
            library_client = _get_client(*map(os.environ.get, _SETTINGS))
        try:
            return library_client.bucket(self.name)
        except ValueError:
            raise client.classify_status(self.address, 404, "NoSuchBucket").error from None

    def get_metadata(self, key: str) -> ObjectMetadata:
        blob = self._bucket.blob(key)
        blob.reload(**_REQUEST_OPTIONS)
        return _parse_metadata(blob)

    def list_page(self, prefix: str, shallow: bool, token: str | None, page_size: int) -> ListingPage:
        arguments = {"delimiter": "/" if shallow else None, "page_token": token, "page_size": page_size}
        listing = self._bucket.list_blobs(prefix=prefix, fields=_LISTING_FIELDS, **arguments, **_REQUEST_OPTIONS)
        try:
            page = next(listing.pages)
        except NotFound:
            raise client.classify_status(self.address, 404, "NoSuchBucket").error from None
        return [*map(_parse_metadata, page), *map(ObjectMetadata, page.prefixes)], listing.next_page_token or None

    def download_object(self, key: str, target: IO[bytes], byte_range: range | None, version: str | None) -> str:
        blob = self._bucket.blob(key)
        bounds = {"start": byte_range.start, "end": byte_range.stop - 1} if byte_range else {}
        # Without raw_download, a gzip-encoded object would be decompressed and differ from its listed size.
        blob.download_to_file(target, raw_download=True, if_generation_match=version, **bounds, **_REQUEST_OPTIONS)
        return str(blob.generation)

    def write_object(self, key: str, content: bytes, if_version: str | None) -> None:
        generation = None if if_version is None else int(if_version or 0)
        self._bucket.blob(key).upload_from_string(content, if_generation_match=generation, **_REQUEST_OPTIONS)

    def upload_file(self, key: str, file: Path) -> None:
        self._bucket.blob(key, _CHUNK_BYTES).upload_from_filename(str(file), **_REQUEST_OPTIONS)

    def copy_object(self, key: str, target_key: str) -> None:
        bucket = self._bucket
        source, target = bucket.blob(key), bucket.blob(target_key)
        token = target.rewrite(source, **_REQUEST_OPTIONS)[0]
        while token:
            token = target.rewrite(source, token=token, **_REQUEST_OPTIONS)[0]

    def delete_objects(self, keys: Sequence[str]) -> None:
        def delete_object(key: str) -> None:
            with contextlib.suppress(NotFound):
                self._bucket.delete_blob(key, **_REQUEST_OPTIONS)

        with ThreadPoolExecutor(client.MAX_CONCURRENT_REQUESTS // 2) as executor:
            list(executor.map(delete_object, keys))

    def classify_error(self, error: BaseException, address: str) -> RequestFailure | None:
        if isinstance(error, GoogleAPICallError):
            if error.code == 401:
                _get_client.cache_clear()  # The lookup of the service account may have timed out.
                return self._build_credentials_failure(is_transient=False)
            return client.classify_status(address, int(error.code or 500), type(error).__name__)
        if isinstance(error, _CONNECTION_ERRORS):
            return client.classify_connection_error(self.address, error)
        if isinstance(error, auth.GoogleAuthError):
            return self._build_credentials_failure(error.retryable)
        return None

    def _build_credentials_failure(self, is_transient: bool) -> RequestFailure:
        advice = "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`."
        return client.build_outage_failure(f"There are no valid credentials for {self.address}. {advice}", is_transient)


def _parse_metadata(blob: Any) -> ObjectMetadata:
    return ObjectMetadata(blob.name, blob.size or 0, str(blob.generation), blob.time_created.timestamp())
