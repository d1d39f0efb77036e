"""The description of a run that the driver sends to every worker."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from schemas.extraction import ExtractionOptions
from schemas.options import Override, merge_overrides
from schemas.sources import Source, compute_hash


class LanguageData(NamedTuple):
    """The directory of Tesseract's data for a set of languages, and a fingerprint of its files."""

    directory: str
    fingerprint: str


@dataclass(frozen=True)
class Job:
    """The settings of a run. Paths are absolute, and must be valid on every machine.

    `databases` are URLs without their passwords. Access is evaluated as of `today`.
    `languages` maps each value of `ocr_languages` to its data, and `password_files` each path to its fingerprint.
    `code_hash` identifies the driver's code, if the workers may have another version.
    `former_paths` pairs the earlier target of an input symlink with its current one. `notes` are lines of the summary.
    """

    run_id: str
    output: str
    extraction: ExtractionOptions
    library_versions: Mapping[str, str]
    overrides: tuple[Override, ...] = ()
    inputs: tuple[str, ...] = ()
    input_list: str | None = None
    list_directory: str = ""
    sample: int | None = None
    workers: int | None = None
    prune: bool = False
    force: bool = False
    databases: tuple[str, ...] = ()
    assetstores: tuple[tuple[int, str], ...] = ()
    include_closed: bool = False
    alert_terms: tuple[str, ...] = ()
    today: date = field(default_factory=date.today)
    languages: Mapping[str, LanguageData | None] = field(default_factory=dict)
    password_files: Mapping[str, str] = field(default_factory=dict)
    code_hash: str = ""
    former_paths: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def alerts_fingerprint(self) -> str:
        return compute_hash(*sorted(self.alert_terms)) if self.alert_terms else ""

    @property
    def language_data(self) -> LanguageData | None:
        return None if self.extraction.ocr == "never" else self.languages.get(self.extraction.ocr_languages)

    def apply_overrides(self, source: Source) -> Job:
        """Return the job with the overrides that match `source` merged into `extraction`."""
        if not self.overrides:
            return self
        if (indexes := source.match_overrides(self.overrides)) not in self._variants:
            extraction = merge_overrides(self.extraction, [self.overrides[index] for index in indexes])
            self._variants[indexes] = replace(self, extraction=extraction, overrides=())
        return self._variants[indexes]

    @functools.cached_property
    def _variants(self) -> dict[tuple[int, ...], Job]:
        return {}

    @functools.cached_property
    def settings_hashes(self) -> dict[frozenset[str], str]:
        """The cache of `transforms.versioning`, by option scopes."""
        return {}
