"""Page-level comparison of two outputs. Texts are hashed, so memory use depends only on the page count."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from transforms.store.output import Output
from transforms.store.parquet import scan_rows


@dataclass
class DocumentChange:
    """A status is None where the document is absent."""

    source: str
    status_before: str | None
    status_after: str | None


@dataclass
class PageChange:
    """`text` is `lost`, `gained`, `changed` or `same`. A status is None where the page is absent."""

    source: str
    page_number: int
    text: str
    status_before: str | None
    status_after: str | None
    characters_before: int
    characters_after: int


@dataclass
class Comparison:
    pages_compared: int
    counts: dict[str, int]
    documents: list[DocumentChange]
    pages: list[PageChange]


class _Document(NamedTuple):
    source: str
    sha256: str | None
    status: str


class _Page(NamedTuple):
    status: str | None
    characters: int
    text_hash: int


_ABSENT = _Page(None, 0, hash(""))


def compare_outputs(after: Output, before: Output) -> Comparison:
    new, old = _read_documents(after), _read_documents(before)
    new_ids = _match_documents(old, new)
    old_by_new_id = {new_ids[doc_id]: document for doc_id, document in old.items()}
    all_documents = old_by_new_id | new
    documents = []
    for doc_id, document in all_documents.items():
        statuses = [side[doc_id].status if doc_id in side else None for side in (old_by_new_id, new)]
        if statuses[0] != statuses[1]:
            documents.append(DocumentChange(document.source, *statuses))

    old_pages = {(new_ids.get(doc_id, doc_id), number): page for (doc_id, number), page in _read_pages(before).items()}
    new_pages = _read_pages(after)
    keys = old_pages.keys() | new_pages.keys()
    pages = []
    for doc_id, number in keys:
        old_page, new_page = old_pages.get((doc_id, number), _ABSENT), new_pages.get((doc_id, number), _ABSENT)
        if old_page != new_page:
            source = all_documents[doc_id].source if doc_id in all_documents else doc_id
            change = _classify_text_change(old_page, new_page)
            lengths = old_page.characters, new_page.characters
            pages.append(PageChange(source, number, change, old_page.status, new_page.status, *lengths))
    texts = Counter(page.text for page in pages)
    counts = {f"text_{change}": texts[change] for change in ("lost", "gained", "changed")}
    counts["status_changed"] = sum(page.status_before != page.status_after for page in pages)
    pages.sort(key=lambda page: (page.text != "lost", page.source, page.page_number))
    return Comparison(len(keys), counts, sorted(documents, key=lambda document: document.source), pages)


def _read_documents(output: Output) -> dict[str, _Document]:
    rows = scan_rows(output, "documents", ("doc_id", *_Document._fields))
    return {doc_id: _Document(*fields) for doc_id, *fields in rows}


def _match_documents(old: dict[str, _Document], new: dict[str, _Document]) -> dict[str, str]:
    """Map each id in `old` to its id in `new`: the same id or, for a moved file, one with the same SHA-256."""
    unmatched: defaultdict[str | None, list[str]] = defaultdict(list)
    for doc_id in sorted(new.keys() - old.keys(), key=new.__getitem__, reverse=True):
        unmatched[new[doc_id].sha256].append(doc_id)
    unmatched.pop(None, None)
    new_ids = {}
    for doc_id in sorted(old, key=old.__getitem__):
        candidates = unmatched.get(old[doc_id].sha256)
        new_ids[doc_id] = candidates.pop() if candidates and doc_id not in new else doc_id
    return new_ids


def _read_pages(output: Output) -> dict[tuple[str, int], _Page]:
    rows = scan_rows(output, "pages", ("doc_id", "page_number", "status", "text"))
    return {(doc_id, number): _Page(status, len(text), hash(text)) for doc_id, number, status, text in rows}


def _classify_text_change(old_page: _Page, new_page: _Page) -> str:
    if old_page.text_hash == new_page.text_hash:
        return "same"
    return "changed" if old_page.characters and new_page.characters else "lost" if old_page.characters else "gained"
