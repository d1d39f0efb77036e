"""Terminal output for a report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pipelines.cli.formatting import format_count, format_counts, format_page_ranges
from pipelines.cli.summary import format_overview
from transforms.reporting.comparison import Comparison, PageChange
from transforms.reporting.low_quality_pages import PageList
from transforms.reporting.overview import Cause
from transforms.reporting.report import Report

_NameLookup = Callable[[str], str]


def format_report(report: Report, output: str) -> Iterator[str]:
    def get_name(source: str) -> str:
        return report.names.get(source, source)

    yield f"{output} holds:"
    yield from format_overview(replace(report, causes=[_rename_sources(cause, get_name) for cause in report.causes]))
    if (waiting := report.waiting).file_count:
        extent = f"{format_count(waiting.page_count, 'page')} of {format_count(waiting.file_count, 'file')}"
        yield from ("", f"Work is waiting: a run that has not finished has read {extent}. The same command resumes it.")
    skipped = [
        f"{get_name(file.source)} ({', '.join(filter(None, (file.media_type, file.bundle)))})"
        for file in report.skipped_files
    ]
    yield from _format_section("Skipped files", skipped)
    yield from _format_page_lists("Pages that need OCR", report.needs_ocr, get_name)
    yield from _format_page_lists("Pages that look garbled", report.garbled, get_name)
    slow = [
        f"{document.seconds:7.2f} s  {get_name(document.source)} ({format_count(document.pages, 'page')})"
        for document in report.slowest
    ]
    yield from _format_section("Slowest documents", slow)
    if report.comparison:
        yield from _format_comparison(report.comparison, get_name)


def _rename_sources(cause: Cause, get_name: _NameLookup) -> Cause:
    pairs = zip(cause.sources, cause.examples, strict=True)
    return replace(cause, examples=[get_name(source) + example.removeprefix(source) for source, example in pairs])


def _format_section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", f"{title}:")
        yield from (f"  {line}" for line in lines)


def _format_page_lists(title: str, page_lists: list[PageList], get_name: _NameLookup) -> Iterator[str]:
    worst_first = sorted(page_lists, key=lambda page_list: -len(page_list.pages))
    return _format_section(
        title, [f"{get_name(page_list.source)}: {format_page_ranges(page_list.pages)}" for page_list in worst_first]
    )


def _format_comparison(comparison: Comparison, get_name: _NameLookup) -> Iterator[str]:
    counts = {kind.replace("_", " "): number for kind, number in comparison.counts.items()}
    yield from ("", f"Compared {format_count(comparison.pages_compared, 'page')}: {format_counts(counts)}.")
    documents = [
        f"{get_name(change.source)}: {change.status_before or 'absent'} -> {change.status_after or 'absent'}"
        for change in comparison.documents
    ]
    yield from _format_section("Documents whose status differs", documents)
    yield from _format_section(
        "Pages that differ", [_format_page_change(change, get_name) for change in comparison.pages]
    )


def _format_page_change(change: PageChange, get_name: _NameLookup) -> str:
    parts = []
    if change.text != "same":
        parts.append(f"text {change.text} ({change.characters_before:,} -> {change.characters_after:,} characters)")
    if change.status_before != change.status_after:
        parts.append(f"{change.status_before or 'absent'} -> {change.status_after or 'absent'}")
    return f"{get_name(change.source)}, page {change.page_number}: {', '.join(parts)}"
