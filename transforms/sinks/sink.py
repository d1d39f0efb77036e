"""The protocol, row types and error types that the Solr and HBase sinks share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from schemas.codes import RunError
from schemas.search import Record
from transforms.retries import retry_call
from transforms.sinks.contents import Contents, Image, Page

BATCH_BYTES = 1_000_000  # Below the default request limits of nginx and of HBase's framed transport.
HEX_DIGITS = "0123456789abcdef"  # A sink's listing is partitioned by these `doc_id` prefixes.
_INITIAL_RETRY_DELAY = 0.5
_MAX_REASON_LENGTH = 400

ImageReader = Callable[[Image], bytes]


class Fingerprint(NamedTuple):
    """Stored in every row, so that the server can be queried for its contents and their senders.

    `version` is a hash of the document's published content. `sender` is a random id of one publish.
    """

    doc_id: str
    root_doc_id: str
    version: str
    sender: str

    def __str__(self) -> str:
        return ".".join(self)


def parse_fingerprint(text: str) -> Fingerprint | None:
    parts = text.split(".")
    return Fingerprint(*parts) if len(parts) == len(Fingerprint._fields) and all(map(str.isalnum, parts)) else None


class SinkEntry(NamedTuple):
    """The page or image that one row of a sink represents."""

    key: str
    page_number: int
    content: Page | Image


class Row(NamedTuple):
    """An encoded entry. The format of `body` is specific to the sink."""

    key: str
    filename: str
    size: int
    body: Any


class SinkError(RunError):
    """An error that ends publishing to one sink. The message is printed after the sink's name."""

    def __init__(self, reason: object) -> None:
        super().__init__(" ".join(str(reason).split())[:_MAX_REASON_LENGTH])


class TransientSinkError(SinkError):
    """The same request may succeed later."""


class RowRejectedError(SinkError):
    """The server rejected part of the request, and may have stored the rest."""


class Sink(Protocol):
    """Implementations are picklable and thread-safe, and their requests are idempotent."""

    name: str

    def build_document_fields(self, record: Record) -> dict[str, Any]:
        """Return the fields that all rows of the document share."""

    def get_layout(self) -> object:
        """Return the settings that affect the row format."""

    def list_entries(self, doc_id: str, contents: Contents) -> list[SinkEntry]: ...

    def build_fields(self, document_fields: dict[str, Any], entry: SinkEntry, fingerprint: str) -> dict[str, Any]:
        """Return the fields of `entry` by their server-side names, without image bytes."""

    def encode_row(self, entry: SinkEntry, fields: dict[str, Any], read_image: ImageReader) -> tuple[int, Any]:
        """Return the size and the body of the row."""

    def count_fingerprints(self) -> dict[str, int]:
        """Return the entry count of each fingerprint as of the last commit. Read-only."""

    def list_keys(self, fingerprints: Sequence[Fingerprint]) -> set[str]:
        """Return the keys of the entries that have one of `fingerprints`."""

    def delete_rows(self, fingerprints: Sequence[Fingerprint]) -> None: ...

    def prepare_schema(self) -> None:
        """Create the missing fields or table."""

    def put_rows(self, rows: Sequence[Row]) -> None: ...

    def commit_changes(self) -> None: ...


def call_with_retries[Value](request: Callable[[], Value], retries: int) -> Value:
    attempts = retries + 1
    try:
        return retry_call(request, lambda error: isinstance(error, TransientSinkError), attempts, _INITIAL_RETRY_DELAY)
    except TransientSinkError as error:
        raise SinkError(f"Request failed after attempt {attempts}. {error}") from None


def split_by_size[Value](rows: Iterable[Value], get_size: Callable[[Value], int]) -> Iterator[list[Value]]:
    """Yield batches of at most `BATCH_BYTES`. A larger row forms a batch alone."""
    batch: list[Value] = []
    total = 0
    for row in rows:
        size = get_size(row)
        if batch and total + size > BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(row)
        total += size
    if batch:
        yield batch
