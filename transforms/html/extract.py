"""A Beam transform equivalent to SMILA's BoilerpipePipelet."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from schemas.html import HtmlOptions
from transforms.html.batches import read_in_worker
from transforms.workers.pool import get_shared_pool
from transforms.workers.supervisor import ResourceLimits

_BATCH_RECORDS = 64


class ExtractHtml(beam.PTransform):
    """Extract the text of dictionaries that contain HTML, into the outputs `records` and `errors`.

    Each error has the `record`, a `code` and a `message`. A truncated page is in both outputs.
    """

    def __init__(
        self, options: HtmlOptions, page_timeout: float = 60, memory_limit: int = 4 << 30, workers: int | None = None
    ) -> None:
        super().__init__()
        self._settings = options, ResourceLimits(page_timeout, memory_limit), workers

    def expand(self, records: beam.PCollection) -> Any:
        batches = records | beam.BatchElements(min_batch_size=_BATCH_RECORDS, max_batch_size=_BATCH_RECORDS)
        settings = self._settings
        # A lambda, because Beam infers a schema coder for the records from a function's annotations.
        extract = beam.FlatMap(lambda batch: _extract_batch(batch, *settings))
        return batches | extract.with_outputs("errors", main="records")


def _extract_batch(
    batch: Sequence[Any], options: HtmlOptions, limits: ResourceLimits, workers: int | None
) -> Iterator[Any]:
    pool = get_shared_pool(workers)
    chunks = itertools.batched(batch, math.ceil(len(batch) / pool.size), strict=False)
    futures = [pool.submit(read_in_worker, pool, chunk, options, limits) for chunk in chunks]
    results = itertools.chain.from_iterable(future.result() for future in futures)
    for record, result in zip(batch, results, strict=True):
        if result.fields is not None:
            yield {**record, **result.fields}
        if result.code:
            yield beam.pvalue.TaggedOutput("errors", {"record": record, "code": result.code, "message": result.message})
