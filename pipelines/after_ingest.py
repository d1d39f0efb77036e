"""Publishing at the end of an ingest. The sink modules are imported only if the output has or had a sink."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from schemas.publishing import PUBLISHED_FILE, Publication, Sinks

if TYPE_CHECKING:
    from transforms.store.output import Output


class PostIngestPublisher:
    def __init__(self, options: Sinks, on_published: Callable[[Publication], None]) -> None:
        """Raise UsageError if the sink `options` are invalid."""
        self._on_published, self._publisher = on_published, None
        if options.has_sinks:
            from transforms.sinks.publisher import Publisher

            self._publisher = Publisher(options)

    @contextmanager
    def publish_on_exit(self, output: Output) -> Iterator[None]:
        """Publish `output` after the block. If the block fails, still revoke documents that became restricted."""
        publisher = self._publisher
        try:
            yield
        except Exception:
            self._on_published(publisher.revoke_documents(output) if publisher else _find_stale_sinks(output))
            raise
        self._on_published(publication := publisher.publish_output(output) if publisher else _find_stale_sinks(output))
        publication.raise_failures()


def _find_stale_sinks(output: Output) -> Publication:
    if not (output.root / PUBLISHED_FILE).exists():
        return Publication()
    from transforms.sinks.state import PublishState

    return Publication(stale_counts=PublishState(output).count_stale_documents())
