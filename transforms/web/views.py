"""The data of the search, document and gallery views, which is returned as JSON or passed to a template."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from werkzeug.exceptions import NotFound

from schemas.search import DocumentHit, Filters, Hit, QueryError, Record, TextOrigin
from transforms.search.library import Library
from transforms.sources.media import PDF
from transforms.web import limits
from transforms.web.inventory import Inventory, Json
from transforms.web.request_parameters import RequestParameters

_HITS_PER_DOCUMENT = 2
_IMAGE_COLUMNS = ("image_number", "page_number", "width_px", "height_px")
# Listed explicitly, so that a new field of `Record` is never published by accident.
_FIELDS = "doc_id title filename authors year collections handle access embargo_until page_count is_readable".split()


def find_page_hits(library: Library, doc_id: str, query: str) -> tuple[list[Hit], bool]:
    """Return the document's hits on pages, in page order, and whether the list is complete."""
    if not query.strip():
        return [], True
    max_hits = limits.MAX_HIGHLIGHTED_PAGES
    results = library.search(query, Filters(files=(doc_id,)), by="document", hits_per_document=max_hits)
    # The filter also matches a file whose name equals `doc_id`.
    documents = [document for document in results.documents if document.record.doc_id == doc_id]
    hits = [hit for document in documents for hit in document.hits if hit.page_number]
    hits.sort(key=lambda hit: (hit.page_number, hit.found_in != TextOrigin.PAGE))
    return hits, all(document.hit_count <= max_hits for document in documents)


def build_document(library: Library, doc_id: str, parameters: RequestParameters) -> Json:
    """Return the record and one page: `parameters.page`, or by default the page of the first match."""
    record = require_record(library, doc_id, readable=parameters.page is not None)
    data = {"document": serialize_record(record), "metadata": record.metadata, "page": None}
    if not record.is_readable:
        return data
    hits, is_complete = find_page_hits(library, doc_id, parameters.validate_query())
    counts = Counter(hit.page_number for hit in hits if hit.page_number for _ in hit.matches)
    number = parameters.page or next(iter(counts), 1)
    page = library.page(doc_id, number)
    if page is None:
        raise build_not_found()
    page_hits = [hit for hit in hits if hit.page_number == number]
    return data | {
        "page": _serialize_page(page, page_hits),
        "matching_pages": [{"page_number": key, "matches": count} for key, count in counts.items()],
        "is_complete": is_complete,
        **_build_match_navigation(counts, number, parameters.match),
    }


def _serialize_page(page: Hit, hits: list[Hit]) -> Json:
    return {
        "page_number": page.page_number,
        "width_pt": page.width_pt,
        "height_pt": page.height_pt,
        "text": page.text[: limits.MAX_PAGE_TEXT_LENGTH],
        "is_cut_short": len(page.text) > limits.MAX_PAGE_TEXT_LENGTH,
        "matches": [{"found_in": hit.found_in, **match._asdict()} for hit in hits for match in hit.matches],
        "extras": next((hit.snippet._asdict() for hit in hits if hit.found_in == TextOrigin.EXTRAS), None),
    }


def _build_match_navigation(counts: dict[int, int], number: int, requested_match: int) -> Json:
    """`match` is the number within the page, and `position` within the document. Both are 0 without a match."""
    match = min(requested_match, counts.get(number, 0))
    before = [(key, count) for key, count in counts.items() if key < number]
    after = [(key, 1) for key in counts if key > number]
    before += [(number, match - 1)] if match > 1 else []
    after[:0] = [(number, match + 1)] if match < counts.get(number, 0) else []
    return {
        "match": match,
        "position": match and match + sum(count for key, count in counts.items() if key < number),
        "match_count": sum(counts.values()),
        "previous": {"page": before[-1][0], "match": before[-1][1]} if before else None,
        "next": {"page": after[0][0], "match": after[0][1]} if after else None,
    }


def build_results(library: Library, parameters: RequestParameters) -> Json:
    """By page, each result has one hit, so a document may occur repeatedly."""
    if parameters.offset >= limits.MAX_RESULTS:
        raise QueryError(f"Only the first {limits.MAX_RESULTS:,} results are listed. Add a word or a filter.")
    query, by, limit, offset = parameters.validate_query(), parameters.by, parameters.limit, parameters.offset
    results = library.search(
        query, parameters.filters, by=by, limit=limit, offset=offset, facets=True, hits_per_document=_HITS_PER_DOCUMENT
    )
    documents = results.documents or [DocumentHit(hit.record, hit.score, 1, [hit]) for hit in results.hits]
    end = offset + limit
    return {
        "total": results.total,
        "next_offset": end if end < min(results.total, limits.MAX_RESULTS) else None,
        "results": [
            {
                "document": serialize_record(document.record),
                "hit_count": document.hit_count,
                "hits": [_serialize_hit(library, hit) for hit in document.hits],
            }
            for document in documents
        ],
        "facets": {
            name: [{"value": value, "documents": count} for value, count in counts]
            for name, counts in results.facets.items()
        },
    }


def build_gallery(library: Library, inventory: Inventory, parameters: RequestParameters) -> Json:
    image_numbers, is_complete = inventory.images, True
    if parameters.q.strip() or any(parameters.filters):
        query, limit = parameters.validate_query(), limits.MAX_GALLERY_DOCUMENTS
        results = library.search(query, parameters.filters, by="document", limit=limit, hits_per_document=0)
        doc_ids = (document.record.doc_id for document in results.documents)
        image_numbers = {doc_id: image_numbers[doc_id] for doc_id in doc_ids if doc_id in image_numbers}
        is_complete = results.total <= limit
    images = []
    for doc_id, numbers in _slice_images(image_numbers, parameters.offset):
        if record := library.record(doc_id):
            for number in numbers:
                rows = library.rows("images", doc_id, _IMAGE_COLUMNS, image_number=number)
                images += [{"document": serialize_record(record), **row} for row in rows]
    total, end = sum(map(len, image_numbers.values())), parameters.offset + limits.GALLERY_PAGE_SIZE
    next_offset = end if end < total else None
    return {"total": total, "is_complete": is_complete, "next_offset": next_offset, "images": images}


def _slice_images(image_numbers: Mapping[str, Sequence[int]], start: int) -> Iterator[tuple[str, Sequence[int]]]:
    for doc_id, numbers in image_numbers.items():
        if start + limits.GALLERY_PAGE_SIZE <= 0:
            return
        if start < len(numbers):
            yield doc_id, numbers[max(start, 0) : start + limits.GALLERY_PAGE_SIZE]
        start -= len(numbers)


def build_not_found() -> NotFound:
    """Restricted and nonexistent resources get the same response, so that they are indistinguishable."""
    return NotFound("There is nothing at this address, or it is not open to the public.")


def require_record(library: Library, doc_id: str, readable: bool = False) -> Record:
    record = library.record(doc_id)
    if record is None or (readable and not record.is_readable):
        raise build_not_found()
    return record


def serialize_record(record: Record) -> Json:
    flags = {"is_pdf": record.media_type == PDF, "has_pictures": record.media_type.startswith((PDF, "image/"))}
    return {name: getattr(record, name) for name in _FIELDS} | flags


def _serialize_hit(library: Library, hit: Hit) -> Json:
    # A hit in the extras does not include the page size.
    page = library.page(hit.record.doc_id, hit.page_number) if hit.page_number and not hit.width_pt else hit
    return {
        "found_in": hit.found_in,
        "page_number": hit.page_number,
        "width_pt": page.width_pt if page else 0,
        "height_pt": page.height_pt if page else 0,
        "snippet": hit.snippet._asdict(),
        "matches": [match._asdict() for match in hit.matches],
    }
