"""Publishing as Beam transforms. Workers read the shards themselves, so no text or image crosses a shuffle."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import apache_beam as beam

from schemas.codes import UsageError
from schemas.publishing import Outcome, Publication, Sinks
from transforms.configuration.layers import validate_options
from transforms.execution.beam_steps import CollectRecords
from transforms.filesystems.files import PathArgument
from transforms.graph import LISTING_PARTITIONS
from transforms.sinks.publisher import Publisher
from transforms.store.output import Output


class Publish(beam.PTransform):
    """Starts a pipeline or follows `Ingest`. Outputs one `Publication`, and fails if a sink fails.

    Run it inside `prepared` or `standing_still`, which lock the output against other runs.
    """

    def __init__(self, output: PathArgument, options: Sinks, label: str | None = None) -> None:
        super().__init__(label)
        root = Output(output).root
        self._output = str(root.absolute() if isinstance(root, Path) else root)
        self._publisher = Publisher(options)
        if self._publisher.has_password:
            raise UsageError("The Solr URL must not contain a password. Set SOLR_PASSWORD on the workers instead.")

    def expand(self, upstream: Any) -> beam.PCollection:
        root, publisher = self._output, self._publisher
        if isinstance(upstream, beam.pvalue.PBegin | beam.Pipeline):
            upstream |= beam.Create(range(LISTING_PARTITIONS), reshuffle=False)
        # Lambdas, since Beam would infer a schema coder from the annotations of a function.
        return (
            upstream
            | "AwaitUpstream" >> CollectRecords()
            | "Revoke" >> beam.FlatMap(lambda _: _plan_batches(publisher, root)).with_output_types(tuple[str, Any])
            | "Distribute" >> beam.GroupByKey()
            | "Send" >> beam.Map(lambda group: _send_batch(publisher, root, group[1])).with_output_types(Any)
            | "CollectOutcomes" >> CollectRecords()
            | "Commit" >> beam.Map(lambda outcomes: _commit_sinks(publisher, root, outcomes)).with_output_types(Any)
        )


class WriteToSolr(Publish):
    """`options` are fields of `Sinks`."""

    def __init__(self, output: PathArgument, url: str, **options: Any) -> None:
        super().__init__(output, validate_options(Sinks, options | {"solr": url}))


class WriteToHBase(Publish):
    """`options` are fields of `Sinks`."""

    def __init__(self, output: PathArgument, address: str, **options: Any) -> None:
        super().__init__(output, validate_options(Sinks, options | {"hbase": address}))


def _plan_batches(publisher: Publisher, root: str) -> Iterator[tuple[str, Any]]:
    outcomes, batches_by_sink = publisher.plan_batches(Output(root))
    yield from ((str(index), outcome) for index, outcome in enumerate(outcomes))
    for sink, batches in batches_by_sink.items():
        yield from ((f"{sink} {batch.shard}", (sink, batch)) for batch in batches)


def _send_batch(publisher: Publisher, root: str, records: Iterable[Any]) -> Outcome:
    record = next(iter(records))  # Any others are duplicates from a retried bundle.
    return record if isinstance(record, Outcome) else publisher.send_batches(Output(root), record[0], [record[1]])


def _commit_sinks(publisher: Publisher, root: str, outcomes: list[Outcome]) -> Publication:
    publication = publisher.commit_sinks(Output(root), outcomes)
    publication.raise_failures()
    return publication
