"""Terminal output for the result of publishing."""

import json
import sys
from collections.abc import Iterator

from pipelines.cli.formatting import format_count, print_lines
from schemas.publishing import Outcome, Publication

_MAX_VALUE_LENGTH = 80


def show_publication(publication: Publication) -> None:
    print_lines(_format_publication(publication))
    sys.stdout.flush()


def _format_publication(publication: Publication) -> Iterator[str]:
    for outcome in publication.outcomes:
        sent, removed = ("would send", "would remove") if publication.is_dry_run else ("sent", "removed")
        unchanged = f"; {outcome.unchanged:,} had not changed" if outcome.unchanged else ""
        if not outcome.failure or outcome.sent or outcome.removed:
            rows = format_count(outcome.sent, "row")
            yield f"{outcome.sink}: {sent} {rows} and {removed} {outcome.removed:,}{unchanged}."
        yield from (f"  {line}" for line in _format_details(outcome))
    for sink, count in publication.stale_counts:
        yield (
            f"Warning: {sink} still holds the closed or removed text of {format_count(count, 'document')}. "
            "Publish to it to delete that text."
        )


def _format_details(outcome: Outcome) -> Iterator[str]:
    for action, doc_id, filename, rows in outcome.changes:
        yield f"{action} {format_count(rows, 'row')} of {doc_id} {filename}".rstrip()
    if example := outcome.example:
        truncated = {
            name: value[:_MAX_VALUE_LENGTH] if isinstance(value, str) else value for name, value in example.items()
        }
        yield f"The first row, shortened: {json.dumps(truncated, ensure_ascii=False)}"
    if outcome.unknown:
        yield f"Left out {format_count(outcome.unknown, 'document')} of unknown access. --assume-public sends them."
    if outcome.rejected:
        yield f"It rejected {format_count(len(outcome.rejected), 'row')}, which the next publish tries again:"
        yield from (f"  {key} of {filename}: {reason}" for key, filename, reason in outcome.rejected)
