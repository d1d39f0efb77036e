"""The complete report on an output."""

from dataclasses import dataclass

from schemas.codes import DocumentStatus
from transforms.filesystems.files import PathArgument
from transforms.reporting.comparison import Comparison, compare_outputs
from transforms.reporting.low_quality_pages import PageList, find_low_quality_pages
from transforms.reporting.overview import Overview, SlowDocument, build_overview, find_slowest_documents
from transforms.store.access import read_snapshot
from transforms.store.output import Output
from transforms.store.parquet import scan_rows
from transforms.store.staging import WaitingWork, measure_waiting_work

_SLOWEST_COUNT = 10


@dataclass
class SkippedFile:
    source: str
    media_type: str
    bundle: str | None


@dataclass
class Report(Overview):
    """`names` has the handle and filename of each listed DSpace bitstream, whose path may be only a number."""

    skipped_files: list[SkippedFile]
    needs_ocr: list[PageList]
    garbled: list[PageList]
    slowest: list[SlowDocument]
    comparison: Comparison | None
    names: dict[str, str]
    waiting: WaitingWork


def build_report(root: PathArgument, against: PathArgument | None) -> Report:
    def build_from_snapshot(output: Output) -> Report:
        comparison = None if against is None else read_snapshot(against, lambda other: compare_outputs(output, other))
        needs_ocr, garbled = find_low_quality_pages(output)
        slow = find_slowest_documents(output, _SLOWEST_COUNT)
        sources = {entry.source for entry in needs_ocr + garbled} | {entry.source for entry in slow}
        totals, skipped_files = build_overview(output, max_examples=None), _list_skipped_files(output)
        sources.update((file.source for file in skipped_files), *(cause.sources for cause in totals.causes))
        if comparison:
            sources |= {entry.source for entry in comparison.documents} | {entry.source for entry in comparison.pages}
        rows = scan_rows(output, "documents", ("source", "handle", "filename"))
        names = {source: f"{handle} {filename}" for source, handle, filename in rows if handle and source in sources}
        return Report(
            **vars(totals),
            skipped_files=skipped_files,
            needs_ocr=needs_ocr,
            garbled=garbled,
            slowest=slow,
            comparison=comparison,
            names=names,
            waiting=measure_waiting_work(output),
        )

    return read_snapshot(root, build_from_snapshot)


def _list_skipped_files(output: Output) -> list[SkippedFile]:
    rows = scan_rows(output, "documents", ("status", "source", "media_type", "bundle"))
    files = (SkippedFile(*fields) for status, *fields in rows if status == DocumentStatus.SKIPPED)
    return sorted(files, key=lambda file: file.source)
