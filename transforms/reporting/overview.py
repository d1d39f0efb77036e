"""Status counts and error causes, computed from the committed tables."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from schemas.codes import ADVICE, Code, DocumentStatus
from schemas.sources import is_original
from schemas.tables import MANIFEST_TABLE, UNMANAGED
from transforms.store.output import Output
from transforms.store.parquet import scan_rows, scan_table

_MAX_EXAMPLES = 3


@dataclass
class Cause:
    """The errors of one code. `examples` has the first message for each of `sources`, prefixed with that source."""

    code: str
    advice: str
    errors: int = 0
    documents: int = 0
    examples: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)


@dataclass
class Overview:
    """`documents` and `pages` are counts by status, and `skipped` by media type.

    For DSpace, `items` are counts by state, `other_bundles` skipped files by bundle, and `access` all other files.
    """

    documents: dict[str, int]
    pages: dict[str, int]
    images: int
    skipped: dict[str, int]
    causes: list[Cause]
    items: dict[str, int]
    access: dict[str, int]
    other_bundles: dict[str, int]

    @property
    def is_successful(self) -> bool:
        return self.documents.keys().isdisjoint((DocumentStatus.PARTIAL, DocumentStatus.FAILED))


@dataclass
class SlowDocument:
    source: str
    seconds: float
    pages: int


def build_overview(output: Output, max_examples: int | None = _MAX_EXAMPLES) -> Overview:
    """With `max_examples=None`, each cause names all of its documents."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    rows = scan_rows(output, "documents", ("status", "media_type", "bundle", "access"))
    for status, media_type, bundle, access in rows:
        counts["documents"][status] += 1
        is_content = is_original(bundle)
        if status == DocumentStatus.SKIPPED:
            counts["skipped" if is_content else "other_bundles"][media_type if is_content else bundle] += 1
        if is_content and access != UNMANAGED:
            counts["access"][access] += 1
    for table, column in (("pages", "status"), ("items", "state")):
        for group in scan_table(output, table, (column,)):
            counts[table].update(group[column].to_pylist())
    images = sum(group.num_rows for group in scan_table(output, "images", ("page_number",)))
    names = ("documents", "pages", "skipped", "items", "access", "other_bundles")
    causes = _group_errors(output, max_examples)
    return Overview(images=images, causes=causes, **{name: dict(counts[name].most_common()) for name in names})


def _group_errors(output: Output, max_examples: int | None) -> list[Cause]:
    causes: dict[str, Cause] = {}
    examples: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    last_document: dict[str, str] = {}  # A document's rows are adjacent.
    columns = ("doc_id", "source", "page_number", "code", "message")
    for doc_id, source, page_number, code, message in scan_rows(output, "errors", columns):
        if code not in causes:
            causes[code] = Cause(code, ADVICE[Code(code)])
        cause = causes[code]
        cause.errors += 1
        if last_document.get(code) != doc_id:
            last_document[code] = doc_id
            cause.documents += 1
            location = f"{source}, page {page_number}" if page_number else source
            examples[code].append((source, f"{location}: {message.removesuffix(cause.advice).strip()}"))
            if max_examples is not None:
                examples[code] = sorted(examples[code])[:max_examples]
    for code, cause in causes.items():
        for source, example in sorted(examples[code]):
            cause.sources.append(source)
            cause.examples.append(example)
    return sorted(causes.values(), key=lambda cause: (-cause.documents, cause.code))


def read_sources(output: Output, doc_ids: Collection[str]) -> dict[str, str]:
    rows = scan_rows(output, "documents", ("doc_id", "source"))
    return {doc_id: source for doc_id, source in rows if doc_id in doc_ids}


def find_slowest_documents(output: Output, count: int) -> list[SlowDocument]:
    top = heapq.nlargest(count, scan_rows(output, MANIFEST_TABLE, ("seconds", "doc_id", "page_count")))
    sources = read_sources(output, {doc_id for _, doc_id, _ in top})
    return [SlowDocument(sources.get(doc_id, doc_id), round(seconds, 3), pages) for seconds, doc_id, pages in top]
