"""Execute one query for one audience on one snapshot of the index."""

import functools
from collections import Counter
from collections.abc import Sequence

from tantivy import DocAddress, Query

from schemas import search
from schemas.search import Audience, DocumentHit, FacetName, Filters, Hit, Record, Results, TextOrigin
from transforms.search.index import queries
from transforms.search.index.layout import LABEL_SEPARATOR
from transforms.search.index.queries import compile_query, match_any, restrict_query
from transforms.search.index.snapshot import IndexEntry, Snapshot, StoredRecord, match_documents, match_term
from transforms.search.text.boxes import Words
from transforms.search.text.breaks import find_breaks
from transforms.search.text.folding import FoldedText
from transforms.search.text.matching import build_snippet, find_spans
from transforms.search.text.query import Group, Node, iter_positive_terms
from transforms.store.policy import Policy

_MAX_FACET_VALUES = 200
_HITS_FETCHED_PER_DOCUMENT = 20


def redact_for_audience(stored: StoredRecord, audience: Audience, policy: Policy) -> Record:
    record = stored.record._replace(
        access=search.get_current_access(stored.record.access),
        collections=tuple(name for name, label, _ in stored.collections if audience.can_see(label)),
    )
    if audience != Audience.OPERATOR:  # An item's metadata is stored without its hidden fields.
        record = (record if record.item_id else policy.redact_record(record))._replace(source="")
    if audience.can_see(record.access):
        return record._replace(is_readable=record.page_count > 0)
    return record._replace(filename="", status="", page_count=0, media_type="", sha256="", is_readable=False)


class Searcher:
    """Restricts every tantivy query to what `audience` may see and `filters` allow."""

    def __init__(self, snapshot: Snapshot, audience: Audience, node: Node | None, filters: Filters) -> None:
        self._snapshot, self._audience, self._node = snapshot, audience, node
        self._scope = queries.get_scope(snapshot, audience, filters)
        self._terms = list(dict.fromkeys(iter_positive_terms(node))) if node else []

    def search_pages(self, limit: int, offset: int, with_facets: bool) -> Results:
        query = self._compile_in_scope(self._node) if self._node else self._candidates
        total, top_hits = self._snapshot.find_top_hits(query, limit, offset)
        facets = self._count_facets(self._snapshot.list_values("doc_id", query)) if with_facets else {}
        return Results(total, self._build_hits(top_hits), [], facets)

    def search_documents(self, limit: int, offset: int, with_facets: bool, hits_per_document: int) -> Results:
        """Rank the matching documents by their top hit."""
        query = self._candidates
        doc_ids = candidate_ids = self._snapshot.list_values("doc_id", query)
        if self._node and _can_span_pages(self._node):
            doc_ids = list(self._filter_documents(self._node, set(candidate_ids)))
        if len(doc_ids) < len(candidate_ids):
            query = restrict_query(query, match_documents(doc_ids))
        documents = []
        for doc_id in self._rank_documents(query, min(offset + limit, len(doc_ids)))[offset:]:
            document_query = restrict_query(self._candidates, match_term("doc_id", doc_id))
            count, top_hits = self._snapshot.find_top_hits(document_query, max(hits_per_document, 1))
            hits = self._build_hits(top_hits)
            documents.append(DocumentHit(hits[0].record, hits[0].score, count, hits[:hits_per_document]))
        hits = [hit for document in documents for hit in document.hits]
        return Results(len(doc_ids), hits, documents, self._count_facets(doc_ids) if with_facets else {})

    def find_document_hits(self, doc_id: str) -> list[Hit]:
        query = restrict_query(self._candidates, match_term("doc_id", doc_id))
        hits = self._build_hits(self._snapshot.find_top_hits(query, self._snapshot.count_entries(query))[1])
        return sorted(hits, key=lambda hit: (hit.page_number or 0, hit.found_in != TextOrigin.PAGE))

    def get_page(self, doc_id: str, number: int) -> Hit | None:
        constraints = match_term("page", number), match_term("place", TextOrigin.PAGE), self._scope
        query = restrict_query(match_term("doc_id", doc_id), *constraints)
        return next(iter(self._build_hits(self._snapshot.find_top_hits(query, 1)[1])), None)

    @functools.cached_property
    def _candidates(self) -> Query:
        """The entries that contain any positive term, or all records if the query is blank."""
        if not self._terms:
            return queries.match_records(self._scope)
        return restrict_query(match_any(compile_query(self._snapshot, term) for term in self._terms), self._scope)

    def _compile_in_scope(self, node: Node) -> Query:
        return restrict_query(compile_query(self._snapshot, node), self._scope)

    def _filter_documents(self, node: Node, doc_ids: set[str]) -> set[str]:
        if not isinstance(node, Group) or not _can_span_pages(node):
            query = self._compile_in_scope(node)
            return doc_ids.intersection(self._snapshot.list_values("doc_id", query) if doc_ids else ())
        if node.operator == "NOT":
            return doc_ids - self._filter_documents(node.members[0], doc_ids)
        if node.operator == "OR":
            return set().union(*(self._filter_documents(member, doc_ids) for member in node.members))
        for member in node.members:
            doc_ids = self._filter_documents(member, doc_ids)
        return doc_ids

    def _rank_documents(self, query: Query, limit: int) -> list[str]:
        doc_ids: list[str] = []
        while len(doc_ids) < limit:
            # One long document may account for all fetched hits, so each iteration excludes those already ranked.
            remaining_query = query.and_must_not_match(match_documents(doc_ids)) if doc_ids else query
            _, top_hits = self._snapshot.find_top_hits(remaining_query, _HITS_FETCHED_PER_DOCUMENT * limit)
            addresses = [address for _, address in top_hits]
            top_addresses: dict[int, DocAddress] = {}
            for number, address in zip(self._snapshot.read_fast_field("document", addresses), addresses, strict=True):
                top_addresses.setdefault(number, address)
            entries = self._snapshot.read_entries([*top_addresses.values()][: limit - len(doc_ids)])
            doc_ids += (entry.doc_id for entry in entries)
        return doc_ids

    def _count_facets(self, doc_ids: Sequence[str]) -> dict[FacetName, list[tuple[str, int]]]:
        records = queries.match_records(match_documents(doc_ids) if self._node else None, self._scope)
        collections, access_counts = Counter[str](), Counter[str]()
        for value, count in self._snapshot.count_values("collection", records):
            label, _, name = value.partition(LABEL_SEPARATOR)
            if self._audience.can_see(label):
                collections[name] += count
        for label, count in self._snapshot.count_values("file_access", records):
            access_counts[search.get_current_access(label)] += count
        return {
            "collection": collections.most_common(_MAX_FACET_VALUES),
            "author": self._snapshot.count_values("author", records, _MAX_FACET_VALUES),
            "year": self._snapshot.count_values("year", records, _MAX_FACET_VALUES),
            "access": access_counts.most_common(),
        }

    def _build_hits(self, top_hits: Sequence[tuple[float, DocAddress]]) -> list[Hit]:
        entries = self._snapshot.read_entries([address for _, address in top_hits])
        return [self._build_hit(entry, score) for entry, (score, _) in zip(entries, top_hits, strict=True)]

    def _build_hit(self, entry: IndexEntry, score: float) -> Hit:
        def get_forms(word: str) -> list[str]:
            forms = self._snapshot.get_word_forms(word)
            return [form for form, (_, languages) in forms.items() if entry.language in languages]

        stored = self._snapshot.get_record(entry.doc_id, entry.record_location)
        assert stored is not None
        words = Words(b"" if entry.origin == TextOrigin.RECORD else entry.payload)
        has_phrase = any(len(term.spellings[0]) > 1 for term in self._terms)
        breaks = find_breaks(entry.text, words.joins()) if has_phrase else {}
        spans = find_spans(self._terms, FoldedText(entry.text), get_forms, breaks) if self._terms else []
        return Hit(
            redact_for_audience(stored, self._audience, self._snapshot.policy),
            entry.origin,
            entry.page_number or None,
            entry.width,
            entry.height,
            # A score would leak the frequency of a word in restricted pages.
            score if self._audience == Audience.OPERATOR else 0.0,
            entry.text,
            build_snippet(entry.text, spans),
            words.matches(entry.text, spans),
        )


def _can_span_pages(node: Node) -> bool:
    """Return True if `node` must be evaluated per document, because it contains AND or NOT."""
    return isinstance(node, Group) and (node.operator != "OR" or any(map(_can_span_pages, node.members)))
