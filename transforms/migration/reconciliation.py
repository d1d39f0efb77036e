"""Reconcile the object counts of the readers with the row counts of the writers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from transforms.dspace.merging import REPEATED_FILES, REPEATED_ITEMS
from transforms.migration.dataset import Dataset, Sheet

_ORPHAN_CAUSES = ("deleted files", "logos", "files of no item")


@dataclass
class Balance:
    """`differences` are by cause: negative for objects without a row, and positive for added rows."""

    name: str
    objects_in: int
    rows_out: int
    differences: dict[str, int]

    @property
    def unexplained(self) -> int:
        return self.rows_out - self.objects_in - sum(self.differences.values())

    @property
    def explanation(self) -> str:
        causes = self.differences | {"UNEXPLAINED": self.unexplained}
        return ", ".join(
            f"{'less' if count < 0 else 'plus'} {abs(count):,} {cause}" for cause, count in causes.items() if count
        )


def compute_balances(dataset: Dataset, rows: Mapping[str, int]) -> Iterator[Balance]:
    site, counts, excluded = dataset.site, dataset.site.input_counts, dataset.site.excluded

    def compute_balance(name: str, objects_in: int, *causes: str, unnamed_count: int = 0) -> Balance:
        differences = {cause: -excluded[cause] for cause in causes} | {"known only by handle": unnamed_count}
        return Balance(name, objects_in, rows[name], {cause: count for cause, count in differences.items() if count})

    yield compute_balance("communities", counts["communities"], "repeats of a community")
    unnamed_count = counts["unnamed collections"]
    yield compute_balance("collections", counts["collections"], "repeats of a collection", unnamed_count=unnamed_count)
    yield compute_balance("items", counts["items"], REPEATED_ITEMS)
    file_count = counts["files"] + sum(excluded[cause] for cause in _ORPHAN_CAUSES)
    yield compute_balance("files", file_count, REPEATED_FILES, *_ORPHAN_CAUSES)
    yield compute_balance("item2collection", counts["links"], "repeats of a link")
    yield compute_balance("eperson", counts["people"], "repeats of a person")
    yield compute_balance("group", counts["groups"], "repeats of a group")
    yield compute_balance("eperson2group", sum(len(group.members) for group in site.groups.values()))
    hidden = {"in the sheet not_imported": -dataset.hidden_count} if dataset.hidden_count else {}
    yield Balance("item values", dataset.fields.total() + dataset.hidden_count, dataset.written_count, hidden)


def get_other_exclusions(dataset: Dataset, balances: list[Balance]) -> dict[str, int]:
    """Return the counts of the excluded objects that none of `balances` accounts for."""
    explained = {cause for balance in balances for cause in balance.differences}
    return {cause: count for cause, count in dataset.site.excluded.items() if count and cause not in explained}


def build_reconciliation_sheet(balances: list[Balance]) -> Sheet:
    rows = ((balance.name, balance.objects_in, balance.rows_out, balance.explanation) for balance in balances)
    return Sheet("reconciliation", ("objects", "in", "out", "difference"), rows)
