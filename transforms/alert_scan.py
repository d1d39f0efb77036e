"""Scan files for alert terms: first their extracted text, then the graphics on their pages."""

import dataclasses
import functools
import itertools
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from schemas.codes import DocumentStatus, OcrReason, PageStatus
from schemas.job import Job
from schemas.options import IngestOptions
from schemas.sources import Source
from transforms.configuration.inputs import validate_inputs
from transforms.execution.in_memory import extract_tables
from transforms.job import create_temporary_job
from transforms.ocr.languages import find_language_data, format_install_hint
from transforms.search.alerts.rows import build_alert_rows
from transforms.search.alerts.term_matcher import TermMatcher
from transforms.search.alerts.terms import read_terms
from transforms.search.text.folding import fold_text
from transforms.sources.listing import find_sources
from transforms.sources.media import PDF
from transforms.sources.text_types import WEB_PAGES
from transforms.workers.pool import get_shared_pool
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

_PAGES_PER_TASK = 8
_MIN_OCR_CONFIDENCE = 0.7
# Tesseract's language for each script, by the first word of a letter's Unicode name.
_OCR_LANGUAGES = {
    "LATIN": "eng", "CYRILLIC": "rus", "GREEK": "ell", "ARABIC": "ara", "HEBREW": "heb", "CJK": "chi_sim",
    "HIRAGANA": "jpn", "KATAKANA": "jpn", "KATAKANA-HIRAGANA": "jpn", "IDEOGRAPHIC": "jpn", "HANGUL": "kor",
    "THAI": "tha", "DEVANAGARI": "hin",
}  # fmt: skip
_PAGE_COLUMNS = "page_number status width_pt language garbled_share ocr_reason ocr_confidence".split()

_Row = dict[str, Any]


class ScanResult(NamedTuple):
    """`alerts` are rows of that table plus `source`. `problems` has (source, reason) for each partly read document."""

    alerts: list[_Row]
    problems: list[tuple[str, str]]


class _Document(NamedTuple):
    """The rows of one document, by table."""

    source: Source
    row: _Row
    pages: list[_Row]
    images: list[_Row]
    errors: list[_Row]
    alerts: list[_Row]


def scan_files(terms: Path, files: Sequence[Path], password_file: Path | None = None) -> ScanResult:
    """Scan `files` for the terms listed in the file `terms`. Must be called inside `manage_pools`."""
    term_list = read_terms(terms)
    languages, missing_data_message = _select_ocr_languages(term_list)
    matcher, scan = TermMatcher(term_list), ScanResult([], [])
    with tempfile.TemporaryDirectory(prefix="pagequarry-") as directory:
        paths = {"inputs": files, "output": directory, "alerts": terms, "password_file": password_file}
        ocr = {"ocr_languages": languages, "ocr_images": find_language_data(languages) is not None}
        options = IngestOptions.model_validate(paths | ocr | {"html": "all"})
        job = dataclasses.replace(create_temporary_job(options), inputs=validate_inputs(files, Path(directory)))
        documents = list(_extract_documents(job))
    for document, graphics_results in [(document, _submit_graphics_tasks(document, options)) for document in documents]:
        texts = [(image["page_number"], image["ocr_text"] or "") for image in document.images]
        problems = list(_list_extraction_problems(document, term_list))
        needs_ocr = any(page["ocr_reason"] for page in document.pages)
        for result in graphics_results:
            if isinstance(result, str):
                problems.append(result)
            else:
                page_number, page_texts, page_needs_ocr = result
                texts += ((page_number, text) for text in page_texts)
                needs_ocr |= page_needs_ocr
        if needs_ocr and missing_data_message:
            problems.append(f"The document needs OCR. {missing_data_message}")
        alerts = document.alerts + list(_match_graphics_texts(document, texts, matcher))
        scan.alerts.extend(alert | {"source": document.row["source"]} for alert in alerts)
        scan.problems.extend((document.row["source"], problem) for problem in problems[:1])
    return scan if documents else ScanResult([], [(str(files[0]), "The input contains no file.")])


def _select_ocr_languages(terms: Sequence[str]) -> tuple[str, str | None]:
    """Return the installed languages for the scripts of `terms`, and a message if OCR cannot read one of those."""
    scripts = {
        unicodedata.name(letter, "").partition(" ")[0] for letter in set(fold_text("".join(terms))) if letter.isalpha()
    }
    required = sorted({"eng", *(_OCR_LANGUAGES[script] for script in scripts & _OCR_LANGUAGES.keys())})
    installed = "+".join(code for code in required if code == "eng" or find_language_data(f"eng+{code}"))
    if unsupported := scripts - _OCR_LANGUAGES.keys():
        return installed, f"Terms in the script {min(unsupported).title()} are matched only in a text layer."
    return installed, None if find_language_data("+".join(required)) else format_install_hint("+".join(required))


def _extract_documents(job: Job) -> Iterator[_Document]:
    sources = {source.doc_id: source for batch in find_sources(job, job.inputs) for source in batch.sources}
    with ThreadPoolExecutor(get_shared_pool(None).size) as threads:
        for tree in threads.map(functools.partial(extract_tables, job), sources.values(), buffersize=8):
            for tables in tree:
                (row,), pages = tables.read_rows("documents"), tables.read_rows("pages", _PAGE_COLUMNS)
                images, errors = tables.read_rows("images", ("page_number", "ocr_text")), tables.read_rows("errors")
                alerts = list(build_alert_rows(job.alert_terms, tables.read_table))
                yield _Document(tables.source, row, pages, images, errors, alerts)


def _list_extraction_problems(document: _Document, terms: Sequence[str]) -> Iterator[str]:
    for error in document.errors:
        yield f"Page {error['page_number']}: {error['message']}" if error["page_number"] else error["message"]
    for page in document.pages:
        if page["status"] not in (PageStatus.OK, PageStatus.BLANK):
            yield f"Page {page['page_number']} could not be read in full ({page['status']})."
        elif page["ocr_confidence"] is not None and page["ocr_confidence"] < _MIN_OCR_CONFIDENCE:
            yield f"Page {page['page_number']} is barely legible (OCR confidence {page['ocr_confidence']:.2f})."
    metadata = {entry["field"]: entry["value"] for entry in document.row["metadata"] or ()}
    encoding = metadata.get("text:encoding", "utf-8")  # A text file declares none, so detection may be wrong.
    is_detected = document.row["media_type"] not in WEB_PAGES and not encoding.startswith(("utf", "ascii"))
    if is_detected and not "".join(terms).isascii():
        yield "The text file is not in UTF-8, so a term with letters outside ASCII may have been missed."
    if document.row["status"] != DocumentStatus.OK:
        yield f"The document was not read ({document.row['status']})."


def _submit_graphics_tasks(document: _Document, options: IngestOptions) -> Iterator[Any]:
    """Submit the tasks immediately. The iterator yields the result of each page, and a string per problem."""
    pool, media_type = get_shared_pool(None), document.row["media_type"]
    language_data = find_language_data(options.ocr_languages)
    original = document.source, document.row["sha256"], options.password_file

    def run_task(function_name: str, *arguments: object) -> Any:
        task = f"transforms.search.alerts.graphics:{function_name}"
        limits = ResourceLimits(options.ocr_timeout, options.memory_limit)
        try:
            with pool.acquire_worker() as worker:
                ((_, value),) = worker.run_task(task, (original, *arguments), limits)
        except WorkerFailure as failure:
            value = f"Reading its graphics {failure.cause}."
        return [value] if isinstance(value, str) else value or []

    requests = []
    for page in document.pages:
        if page["width_pt"] and page["status"] != PageStatus.FAILED:
            is_scan = page["ocr_reason"] == OcrReason.NO_TEXT
            is_text_suspect = not is_scan and bool(page["garbled_share"] or (language_data and not page["language"]))
            requests.append((page["page_number"], is_scan, is_text_suspect))
    futures = [
        pool.submit(run_task, "read_graphics", batch, language_data, options.ocr_languages)
        for batch in itertools.batched(requests, _PAGES_PER_TASK, strict=False)
    ]
    if document.pages and media_type in (PDF, *WEB_PAGES):
        futures.append(pool.submit(run_task, "find_unread_content", media_type == PDF))
    return (result for future in futures for result in future.result())


def _match_graphics_texts(document: _Document, texts: list[tuple[int, str]], matcher: TermMatcher) -> Iterator[_Row]:
    """The texts overlap each other and the page's text, so a term is reported only if its page has no alert for it."""
    reported = {(alert["page_number"], alert["term"]) for alert in document.alerts}
    for page_number, text in texts:
        for (start, end), term in matcher.find_terms(text):
            if (page_number, term) not in reported:
                reported.add((page_number, term))
                location = {"filename": document.row["filename"], "page_number": page_number, "found_in": "image"}
                yield location | {"term": term, "text": text[start:end], "start": start, "end": end, "boxes": []}
