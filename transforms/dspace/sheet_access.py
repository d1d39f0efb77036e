"""The access of input files that a sheet may describe, but that are not read as files of its items."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

from schemas.access import Access, AccessDecision, is_stricter, select_strictest
from schemas.job import Job
from schemas.sources import ORIGINAL, BitstreamRecord, Source
from transforms.dspace.access_rules import evaluate_repository
from transforms.dspace.bitstream_sources import apply_decision, get_decision
from transforms.dspace.embargo import EmbargoFields
from transforms.dspace.model import Kind, Repository
from transforms.dspace.sheet_files import get_stem
from transforms.dspace.tree import get_directory, get_full_path
from transforms.sources.export_detection import ExportType, has_sheet_extension
from transforms.sources.walking import iter_ancestors
from transforms.store.manifest import ManifestEntry

_OTHER_EXTENSION = "A sheet names a file that also exists with another extension."


@dataclass
class SheetEvidence:
    """`exports` are the sheets that are refused or are outside the inputs: their rows only restrict access.

    `errors` maps a directory to the error of a sheet that may describe any file under it, and `local_errors` to that
    of a sheet that may describe only the files directly in it. `stems` has the directory and stem of each matched file.
    `unrelated_paths` are those of the tables that describe no documents.
    """

    exports: list[Repository] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    local_errors: dict[str, str] = field(default_factory=dict)
    stems: set[tuple[str, str]] = field(default_factory=set)
    unrelated_paths: set[str] = field(default_factory=set)

    def restrict_sources(
        self, job: Job, sources: Mapping[str, Source], manifest: Iterable[ManifestEntry], notes: list[str]
    ) -> dict[str, Source]:
        """Return the `sources` that change, and append the cause of each unknown access to `notes`."""
        # Only a row that names the file, or the end of its embargo, lifts an earlier restriction.
        decisions, stored_decisions = self._evaluate_rows(job), dict(_list_stored_decisions(manifest, job.today))
        changed = {}
        file_counts: Counter[str] = Counter()
        find_error = functools.cache(self._find_error)
        for doc_id, source in sources.items():
            path, bitstream = get_full_path(source), source.bitstream
            if path in self.unrelated_paths:
                changed[doc_id] = source = source._replace(export_type=ExportType.UNRELATED_TABLE)
            decision = decisions.get(path) or (None if bitstream and bitstream.item_id else stored_decisions.get(path))
            is_restricted = decision and decision.is_restricted
            if not is_restricted and not bitstream and not has_sheet_extension(path):
                directory = get_directory(source)
                has_same_stem = not decision and self.stems and (directory, get_stem(source.filename)) in self.stems
                if cause := find_error(directory) or (has_same_stem and _OTHER_EXTENSION):
                    file_counts[cause] += 1
                    decision = decision or AccessDecision(Access.UNKNOWN)
            if decision and (not bitstream or (is_restricted and is_stricter(decision, get_decision(bitstream)))):
                bitstream = bitstream or BitstreamRecord(doc_id, source.filename)
                bitstream = bitstream._replace(bundle=bitstream.bundle or ORIGINAL)
                bitstream = apply_decision(bitstream, decision, Kind.SHEET.value, job.include_closed)
                changed[doc_id] = source._replace(bitstream=bitstream)
        notes += (
            f"{cause} Files that it may describe, whose access is unknown: {file_count:,}."
            for cause, file_count in file_counts.items()
        )
        changed_paths = {get_full_path(source) for source in changed.values()}
        notes += (
            f"The rows of {export.address} were used only to decide the access of the files that they name."
            for export in self.exports
            if any(get_full_path(file.source) in changed_paths for item in export.items for file in item.files)
        )
        return changed

    def _find_error(self, directory: str) -> str | None:
        errors = map(self.errors.get, (directory, *iter_ancestors(directory)))
        return self.local_errors.get(directory) or next(filter(None, errors), None)

    def _evaluate_rows(self, job: Job) -> dict[str, AccessDecision]:
        decisions: dict[str, AccessDecision] = {}
        for export in self.exports:
            evaluate_repository(export, job.today, EmbargoFields(job.extraction.embargo_fields, job.today))
            for file in (file for item in export.items for file in item.files):
                path = get_full_path(file.source)
                decisions[path] = select_strictest((file.decision, decisions.get(path, AccessDecision(Access.UNKNOWN))))
        return decisions


def _list_stored_decisions(manifest: Iterable[ManifestEntry], today: date) -> Iterator[tuple[str, AccessDecision]]:
    for entry in manifest:
        bitstream = entry.source.bitstream
        if bitstream and not bitstream.item_id and bitstream.decided_by == Kind.SHEET:
            decision = get_decision(bitstream)
            if decision.is_restricted and (decision.embargo_until or date.max) > today:
                yield get_full_path(entry.source), decision
