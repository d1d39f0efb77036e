"""Compile a parsed query to tantivy queries, restricted to what an audience may see."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

from tantivy import Occur, Query

from schemas.search import Audience, Filters, TextOrigin, get_current_access
from transforms.search.index.layout import FULL, LABEL_SEPARATOR, REDACTED, get_file_key, get_schema
from transforms.search.index.snapshot import Snapshot, match_any_term, match_documents, match_term
from transforms.search.text.breaks import iter_joined_spellings
from transforms.search.text.folding import tokenize_text
from transforms.search.text.query import Group, Node, Term

_OTHER_FORM_WEIGHT = 0.8
_TIE_BREAKER = 0.3
_RANKED_COMPLETIONS = 12
_UNRANKED_SCORE = 0.1
_MAX_CACHED_SCOPES = 64


def match_any(queries: Iterable[Query]) -> Query:
    members = list(queries) or [Query.empty_query()]
    return members[0] if len(members) == 1 else Query.boolean_query([(Occur.Should, query) for query in members])


def restrict_query(query: Query, *constraints: Query | None) -> Query:
    """Intersect `query` with `constraints`, which do not affect the score."""
    clauses = [(Occur.Must, Query.const_score_query(other, 0)) for other in constraints if other is not None]
    return Query.boolean_query([(Occur.Must, query), *clauses]) if clauses else query


def compile_query(snapshot: Snapshot, node: Node) -> Query:
    if isinstance(node, Term):
        return _compile_term(snapshot, node)
    if node.operator == "OR":
        return match_any(compile_query(snapshot, member) for member in node.members)
    clauses = [
        (Occur.MustNot, compile_query(snapshot, member.members[0]))
        if isinstance(member, Group) and member.operator == "NOT"
        else (Occur.Must, compile_query(snapshot, member))
        for member in (node.members if node.operator == "AND" else [node])
    ]
    if all(occur == Occur.MustNot for occur, _ in clauses):
        clauses.append((Occur.Must, Query.const_score_query(Query.all_query(), 0)))
    return Query.boolean_query(clauses)


def _compile_term(snapshot: Snapshot, node: Term) -> Query:
    word = node.spellings[0][0]
    if node.kind == "word":
        return _build_stemmed_query(snapshot, word)
    if node.kind == "fuzzy":
        fuzzy_query = Query.fuzzy_term_query(get_schema(), "text", word, node.max_edits)
        return match_any([Query.const_score_query(fuzzy_query, _UNRANKED_SCORE), match_term("text", word)])

    def compile_spelling(words: Sequence[str]) -> Query:
        return _build_prefix_query(snapshot, words) if node.kind == "prefix" else _build_phrase_query("text", words)

    hyphenated_queries = (
        restrict_query(compile_spelling(joined), match_term("breaks", " ".join(pair)))
        for spelling in node.spellings
        for pair, joined in iter_joined_spellings(spelling)
        if joined not in node.spellings and snapshot.searcher.doc_freq("breaks", " ".join(pair))
    )
    return match_any([*map(compile_spelling, node.spellings), *hyphenated_queries])


def _build_phrase_query(field: str, words: Sequence[str]) -> Query:
    return Query.phrase_query(get_schema(), field, list(words)) if len(words) > 1 else match_term(field, words[0])


def _build_stemmed_query(snapshot: Snapshot, word: str) -> Query:
    """Expand `word` to its inflected forms, since the index is unstemmed. A form matches only in its languages."""
    forms = snapshot.get_word_forms(word)
    total = snapshot.searcher.num_docs
    min_idf = _compute_idf(max(count for count, _ in forms.values()), total)
    by_languages = defaultdict(list)
    for form, (count, languages) in forms.items():
        # Cancel the IDF bonus of a rare form, so that it scores no higher than the most frequent one.
        weight = min_idf / _compute_idf(count, total) * (1 if form == word else _OTHER_FORM_WEIGHT)
        by_languages[languages].append(Query.boost_query(match_term("text", form), weight))
    return match_any(
        match_any(queries)
        if len(languages) == len(snapshot.languages)
        else restrict_query(match_any(queries), match_any(match_term("language", language) for language in languages))
        for languages, queries in by_languages.items()
    )


def _compute_idf(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _build_prefix_query(snapshot: Snapshot, words: Sequence[str]) -> Query:
    *leading_words, prefix = map(_escape_regex, words)
    if leading_words:
        return Query.regex_phrase_query(get_schema(), "text", [*leading_words, f"{prefix}.*"])
    unranked = Query.const_score_query(Query.regex_query(get_schema(), "text", f"{prefix}.*"), _UNRANKED_SCORE)
    frequent_words = snapshot.searcher.terms_with_prefix("text", words[0], limit=_RANKED_COMPLETIONS)
    ranked = Query.disjunction_max_query([match_term("text", word) for word, _ in frequent_words], _TIE_BREAKER)
    return match_any([unranked, ranked])


def _escape_regex(text: str) -> str:
    return re.sub(r"[^\w]", lambda match: f"\\x{{{ord(match[0]):x}}}", text)


def get_scope(snapshot: Snapshot, audience: Audience, filters: Filters) -> Query | None:
    """Return a query for the entries that `audience` may see in documents that match `filters`, or None for all."""
    if (key := (audience, filters, date.today())) in (cache := snapshot.scope_cache):
        return cache[key]
    if any(filters):
        visible = get_scope(snapshot, audience, Filters())
        doc_id_sets = (
            set(snapshot.list_values("doc_id", restrict_query(filter_query, visible)))
            for filter_query in _build_filter_queries(snapshot, audience, filters, visible)
        )
        query: Query | None = restrict_query(match_documents(set.intersection(*doc_id_sets)), visible)
    else:
        query = _build_visibility_query(snapshot, audience)
        if snapshot.variants:
            other_variant = match_term("variant", REDACTED if audience == Audience.OPERATOR else FULL)
            query = (Query.all_query() if query is None else query).and_must_not_match(other_variant)
    snapshot.scope_cache = (cache if len(cache) < _MAX_CACHED_SCOPES else {}) | {key: query}
    return query


def _build_visibility_query(snapshot: Snapshot, audience: Audience) -> Query | None:
    visible_labels = list(filter(audience.can_see, snapshot.access_labels))
    if visible_labels == snapshot.access_labels:
        return None
    is_visible = match_any(match_term("access", label) for label in visible_labels)
    # An export may restrict an item without listing its files.
    has_visible_file = match_any_term("file_access", list(filter(audience.can_see, snapshot.file_labels)))
    hidden_doc_ids = snapshot.list_values("doc_id", has_visible_file.and_must_not_match(is_visible))
    return is_visible.and_must_not_match(match_documents(hidden_doc_ids)) if hidden_doc_ids else is_visible


def _build_filter_queries(
    snapshot: Snapshot, audience: Audience, filters: Filters, visible: Query | None
) -> Iterable[Query]:
    """Yield one query per non-empty filter, which matches an entry of each document that passes the filter."""
    if filters.files:
        keys = list(map(get_file_key, filters.files))
        yield match_any([match_any_term("doc_id", keys), *map(_build_file_query, keys)])
    if filters.collections:
        all_labels = {value.partition(LABEL_SEPARATOR)[0] for value in snapshot.list_values("collection")}
        labels = filter(audience.can_see, all_labels)
        keys = [label + LABEL_SEPARATOR + get_file_key(name) for label in labels for name in filters.collections]
        yield match_any_term("collection_key", keys)
    if filters.authors:
        yield match_any(_build_author_query(snapshot, name, visible) for name in filters.authors)
    if filters.years:
        yield match_any_term("year", list(map(str, filters.years)))
    if filters.access:
        access_labels = [label for label in snapshot.file_labels if get_current_access(label) in filters.access]
        yield match_any_term("file_access", access_labels)


def _build_file_query(key: str) -> Query:
    if "*" not in key and "?" not in key:
        return match_term("file", key)
    pattern = ".*".join(".".join(map(_escape_regex, literal.split("?"))) for literal in key.split("*"))
    return Query.regex_query(get_schema(), "file", pattern)


def _build_author_query(snapshot: Snapshot, name: str, visible: Query | None) -> Query:
    words = tokenize_text(name)
    if not words or snapshot.count_entries(restrict_query(match_term("author", name), visible)):
        return match_term("author", name)
    surname_first = (words[-1], *words[:-1])
    return match_any(_build_phrase_query("author_words", order) for order in (words, surname_first))


def match_records(*constraints: Query | None) -> Query:
    return restrict_query(match_term("place", TextOrigin.RECORD), *constraints)
