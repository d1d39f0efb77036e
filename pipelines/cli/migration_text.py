"""The summary and reconciliation table of a migration."""

from collections import Counter
from collections.abc import Iterator

from pipelines.cli.formatting import format_count, format_counts
from transforms.migration.run import Migration

_MAX_EXAMPLE_COUNT = 5


def format_migration(migration: Migration, output: str) -> Iterator[str]:
    yield f"Wrote {output}. It holds closed records and people's details, so keep it off the web."
    yield f"  items  {format_counts(migration.items)}; only public ones are published"
    yield f"  files  {format_counts(migration.files)}"
    yield from migration.notes
    if migration.problems:
        codes = Counter(code for _, _, code, _ in migration.problems)
        yield from (
            "",
            f"{format_count(len(migration.problems), 'problem')}, all in the sheet problems: {format_counts(codes)}.",
        )
        for handle, source, _, message in migration.problems[:_MAX_EXAMPLE_COUNT]:
            yield f"  {' '.join(filter(None, (handle, source)))}: {message}"
    yield from ("", f"{'Reconciliation':<18}{'in':>11}{'out':>11}")
    for balance in migration.balances:
        yield f"  {balance.name:<16}{balance.objects_in:>11,}{balance.rows_out:>11,}  {balance.explanation}".rstrip()
    if migration.excluded:
        yield f"  in no sheet: {format_counts(migration.excluded)}"
