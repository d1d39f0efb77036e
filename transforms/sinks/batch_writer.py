"""Write rows to a sink in concurrent batches."""

import threading
from collections.abc import Callable, Iterable, Sequence
from queue import SimpleQueue

from schemas.publishing import Rejection
from transforms.sinks.sink import Row, RowRejectedError, Sink, split_by_size

MAX_CONCURRENT_REQUESTS = 4


class BatchWriter:
    """Starts no batch after a failure. Threads are daemons, so Ctrl-C does not wait for an unresponsive server."""

    def __init__(self, sink: Sink, check_version: Callable[[], None]) -> None:
        """`check_version` raises if the tables have changed, in which case no more rows may be sent."""
        self.sent = 0
        self.rejected: list[Rejection] = []
        self._sink, self._check_version = sink, check_version
        self._results: SimpleQueue[tuple[int, list[Rejection]] | Exception] = SimpleQueue()
        self._pending_count = 0
        self._failure: Exception | None = None

    def write_rows(self, rows: Iterable[Row]) -> None:
        try:
            for batch in split_by_size(rows, lambda row: row.size):
                self._wait_for_batches(MAX_CONCURRENT_REQUESTS - 1)
                if self._failure:
                    break
                threading.Thread(target=self._send_batch, args=(batch,), daemon=True).start()
                self._pending_count += 1
        except Exception as error:
            self._failure = error
        self._wait_for_batches(0)
        if self._failure:
            raise self._failure

    def _wait_for_batches(self, max_pending: int) -> None:
        while self._pending_count > max_pending:
            result = self._results.get()
            self._pending_count -= 1
            if isinstance(result, Exception):
                self._failure = self._failure or result
            else:
                count, rejected = result
                self.sent += count - len(rejected)
                self.rejected += rejected

    def _send_batch(self, rows: Sequence[Row]) -> None:
        try:
            self._check_version()
            rejected = self._put_or_bisect(rows)
            self._check_version()  # Report rows that may have arrived after another run revoked them.
            self._results.put((len(rows), rejected))
        except Exception as error:
            self._results.put(error)

    def _put_or_bisect(self, rows: Sequence[Row]) -> list[Rejection]:
        """Put `rows`, and bisect the batch on a rejection, since neither server reliably identifies the bad row."""
        try:
            self._sink.put_rows(rows)
        except RowRejectedError as error:
            if len(rows) == 1:
                return [Rejection(rows[0].key, rows[0].filename, str(error))]
        else:
            return []
        return self._put_or_bisect(rows[: len(rows) // 2]) + self._put_or_bisect(rows[len(rows) // 2 :])
