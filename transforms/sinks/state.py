"""The publishing state of an output. It never determines what to send: that comes from querying the server."""

from collections.abc import Container, Iterable

from schemas.codes import RunError
from schemas.publishing import PUBLISHED_FILE
from transforms.filesystems.files import read_json, write_json
from transforms.sinks.selection import get_audience, select_documents
from transforms.store.output import Output


class PublishState:
    """`senders` identifies the rows that this output may delete. A copy shares only the ids from before the copy."""

    def __init__(self, output: Output) -> None:
        self._output, self._file = output, output.root / PUBLISHED_FILE
        try:
            saved = read_json(self._file) or {"senders": [], "sinks": {}}
            self.senders: list[str] = list(saved["senders"])
            self._sinks = {name: (bool(flag), list(doc_ids)) for name, (flag, doc_ids) in saved["sinks"].items()}
        except ValueError, TypeError, KeyError, AttributeError:
            raise RunError(f"{self._file} is damaged. Restore it, or delete it and publish again.") from None

    def get_doc_ids(self, sink: str) -> list[str]:
        """Return the ids of the documents that `sink` may contain."""
        return self._sinks.get(sink, (False, []))[1]

    def save_sink(self, sink: str, assume_public: bool, doc_ids: Iterable[str]) -> None:
        self._sinks[sink] = assume_public, list(doc_ids)
        write_json(self._file, {"senders": list(dict.fromkeys(self.senders)), "sinks": self._sinks})

    def count_stale_documents(self, cleared: Container[str] = ()) -> tuple[tuple[str, int], ...]:
        sinks = {name: sink_state for name, sink_state in self._sinks.items() if name not in cleared}
        flags = {flag for flag, _ in sinks.values()}
        allowed = {flag: select_documents(self._output, get_audience(flag)).documents.keys() for flag in flags}
        counts = ((name, len(set(doc_ids) - allowed[flag])) for name, (flag, doc_ids) in sinks.items())
        return tuple((name, count) for name, count in counts if count)
