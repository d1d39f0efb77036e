"""Collect extras so that an error affects only one group of rows."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from schemas import limits
from schemas.codes import Code, InputError, Problem, Stage
from schemas.extras import Extra
from transforms.pdf import objects


@dataclass(slots=True)
class ExtrasCollector:
    """The rows of one page, or of one document-level group."""

    rows: list[Extra] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    character_count: int = 0

    def add_rows(self, rows: Iterable[Extra]) -> None:
        """Append `rows`. Many rows can share one long string, so their total text is limited as well as their count."""
        for row in rows:
            length = len(row.name or "") + len(row.text or "") + len(row.label or "") + len(row.author or "")
            self.character_count += length
            if len(self.rows) >= limits.EXTRAS or self.character_count > limits.EXTRAS_BYTES:
                limit = f"{limits.EXTRAS:,} extras or {limits.EXTRAS_BYTES >> 20} MiB of their text"
                raise InputError(Code.LIMIT, f"There are over {limit}; the rest is left out.")
            self.rows.append(row)

    @contextlib.contextmanager
    def record_errors(self, description: str, page_number: int | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failure = objects.convert_error(error, Code.FILE_DAMAGED, f"{description} cannot be read.")
            if (problem := failure.to_problem(Stage.EXTRAS, page_number)) not in self.problems:
                self.problems.append(problem)
