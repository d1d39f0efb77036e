"""The report and the image list, computed from only the files that an audience may read."""

import contextlib
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from schemas.codes import Code
from schemas.search import Audience
from transforms.search.library import Library
from transforms.store.access import open_snapshot
from transforms.store.journal import ConcurrentCommitError
from transforms.store.output import Output
from transforms.store.parquet import scan_rows
from transforms.store.visibility import CurrentAccess

Json = dict[str, Any]

_MAX_EXAMPLES = 3
_PROBLEMS_PER_PAGE = 50
_MIN_IMAGE_SIDE = 24  # A thinner image is a rule, a bullet or a spacer.
_LENGTH_BUCKETS = {1: "1", 10: "2 to 10", 50: "11 to 50", 200: "51 to 200", 1000: "201 to 1,000"}
_OVERFLOW_BUCKET = "over 1,000"
# Shown instead of the stored messages, which may contain paths.
_DESCRIPTIONS = {
    Code.UNREADABLE: "The file could not be opened.",
    Code.CHANGED: "The file changed while it was being read.",
    Code.OUTSIDE_INPUT: "The file is a link to something outside the collection.",
    Code.ARCHIVE_DAMAGED: "The archive is damaged.",
    Code.EXPORT_DAMAGED: "The repository's export is damaged.",
    Code.MISSING: "The file is missing.",
    Code.MISMATCH: "The file differs from the one that was deposited.",
    Code.EMPTY_FILE: "The file is empty.",
    Code.ENCRYPTED: "The file needs a password.",
    Code.ENCRYPTED_PAYLOAD: "The file is protected by rights management.",
    Code.FORBIDDEN: "The file does not allow its text to be copied.",
    Code.FILE_DAMAGED: "The file is damaged.",
    Code.PAGE_DAMAGED: "A page is damaged, so some text may be missing.",
    Code.IMAGE_DAMAGED: "An image is damaged.",
    Code.NEEDS_OCR: "The text of a scanned page has not been recognised.",
    Code.BAD_RECORD: "A record in the file is invalid.",
    Code.TRUNCATED: "Only the start of the text was read.",
    Code.LIMIT: "The file is too large or complex to be read in full.",
    Code.TIMEOUT: "Reading took too long.",
    Code.OUT_OF_MEMORY: "Reading needed too much memory.",
    Code.CRASH: "The program crashed while reading the file.",
    Code.GIVEN_UP: "Some pages were skipped after repeated failures.",
}
_DEFAULT_DESCRIPTION = "The file could not be read in full."


class Inventory(NamedTuple):
    """`images` maps each doc_id to the numbers of its images that are large enough for the gallery."""

    report: Json
    images: Mapping[str, Sequence[int]]
    problems: list[Json]

    def get_report_page(self, offset: int) -> Json:
        end, total = offset + _PROBLEMS_PER_PAGE, len(self.problems)
        paging = {"total": total, "page_size": _PROBLEMS_PER_PAGE, "next_offset": end if end < total else None}
        return self.report | paging | {"problems": self.problems[offset:end]}


class InventoryCache:
    """Computes the inventory once per table version and date."""

    def __init__(self, library: Library) -> None:
        self._library, self._lock = library, threading.Lock()
        self._cached: tuple[str, Inventory] | None = None

    def get_inventory(self) -> Inventory:
        with self._lock:
            while True:  # Retry after a concurrent commit.
                fingerprint = self._library.refresh_index()
                if self._cached and self._cached[0] == fingerprint:
                    return self._cached[1]
                with contextlib.suppress(ConcurrentCommitError), open_snapshot(self._library.output.root) as output:
                    self._cached = fingerprint, _build_inventory(output, self._library.audience)


class _File(NamedTuple):
    filename: str
    status: str
    page_count: int


def _read_visible_files(output: Output, audience: Audience) -> dict[str, _File]:
    return {
        row["doc_id"]: _File(row["filename"], row["status"], row["page_count"] or 0)
        for row in CurrentAccess(output).read_content(("filename", "page_count"))
        if audience.can_see(row["access"])
    }


def _build_inventory(output: Output, audience: Audience) -> Inventory:
    files = _read_visible_files(output, audience)
    statuses, sources = Counter[str](), Counter[str]()
    for doc_id, status, source in scan_rows(output, "pages", ("doc_id", "status", "text_source")):
        if doc_id in files:
            statuses[status] += 1
            sources[source] += 1
    image_count, images = 0, defaultdict[str, "array[int]"](lambda: array("i"))
    for doc_id, number, *sides in scan_rows(output, "images", ("doc_id", "image_number", "width_px", "height_px")):
        if doc_id in files:
            image_count += 1
            if min(sides) >= _MIN_IMAGE_SIDE:
                images[doc_id].append(number)
    lengths = Counter(_get_length_bucket(file.page_count) for file in files.values() if file.page_count)
    causes, problems, has_other_problems = _collect_problems(output, files)
    report = {
        "documents": dict(Counter(file.status for file in files.values()).most_common()),
        "pages": dict(statuses.most_common()),
        "text_sources": dict(sources.most_common()),
        "lengths": {name: lengths[name] for name in (*_LENGTH_BUCKETS.values(), _OVERFLOW_BUCKET) if lengths[name]},
        "images": image_count,
        "causes": causes,
        "has_other_problems": has_other_problems,
    }
    sorted_images = dict(sorted(images.items(), key=lambda pair: (files[pair[0]].filename, pair[0])))
    return Inventory(report, sorted_images, problems)


def _get_length_bucket(page_count: int) -> str:
    return next((name for max_count, name in _LENGTH_BUCKETS.items() if page_count <= max_count), _OVERFLOW_BUCKET)


def _collect_problems(output: Output, files: dict[str, _File]) -> tuple[list[Json], list[Json], bool]:
    """Return the causes, one problem per cause and document in `files`, and whether any other document has errors."""
    doc_ids_by_code: defaultdict[Code, set[str]] = defaultdict(set)
    has_other_problems = False
    for doc_id, code in scan_rows(output, "errors", ("doc_id", "code")):
        if doc_id in files:
            doc_ids_by_code[code].add(doc_id)
        else:
            has_other_problems = True
    causes: list[Json] = []
    problems: list[Json] = []
    for code, doc_ids in sorted(doc_ids_by_code.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        cause = {"code": code, "description": _DESCRIPTIONS.get(code, _DEFAULT_DESCRIPTION)}
        names = sorted((files[doc_id].filename, doc_id) for doc_id in doc_ids)
        documents = [{"doc_id": doc_id, "filename": filename} for filename, doc_id in names]
        causes.append(cause | {"documents": len(documents), "examples": documents[:_MAX_EXAMPLES]})
        problems += (cause | document for document in documents)
    return causes, problems, has_other_problems
