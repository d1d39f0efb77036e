"""The query parser. It is lenient: anything that is not clearly an operator is treated as text."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Literal, NamedTuple

from schemas.search import MAX_QUERY_LENGTH, QueryError
from transforms.search.text.folding import tokenize_text

_MAX_DEPTH = 20
_MAX_HYPHENS = 8
_MIN_PREFIX_LENGTH = 2
_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb'
_LEXEME = re.compile(rf"[-+(]*[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}](?:~\d*|\*)?\)*|\S+")
_QUOTED = re.compile(rf"[{_QUOTES}](.*)[{_QUOTES}](~\d*|\*)?", re.DOTALL)
_UNSPACED_OPERATOR = re.compile(rf"(?<![^\s(){_QUOTES}])(?:AND|OR|NOT)(?=[\s({_QUOTES}])")
_INNER_WILDCARD = re.compile(r"(?:\*|[a-z]{2,}[*?]+)[a-z]+", re.IGNORECASE)
_OPENING = re.compile(r"(?:[-+]?\()*(?:[-+](?![-+]|$))?")
_FUZZY = re.compile(r"(.+)~(\d*)")
_HYPHEN = re.compile(r"(?<=[^\W\d_])[-\u2010\u2011](?=[^\W\d_])")
_ZERO_WIDTH_NON_JOINER = "\u200c"  # Used in Persian. A PDF may omit it or replace it with a space.
_OPERATORS = {"AND": "AND", "OR": "OR", "NOT": "NOT", "&&": "AND", "||": "OR"}


class Term(NamedTuple):
    """A token sequence in any of its `spellings`. Only a `word` is stemmed. The last token of a `prefix` is partial."""

    kind: Literal["word", "phrase", "prefix", "fuzzy"]
    spellings: tuple[tuple[str, ...], ...]
    max_edits: int = 0


class Group(NamedTuple):
    """A Boolean expression. NOT has exactly one member."""

    operator: Literal["AND", "OR", "NOT"]
    members: tuple[Node, ...]


Node = Term | Group


def parse_query(query: str) -> Node | None:
    """Return the syntax tree of `query`, or None if it is blank. Raises QueryError."""
    if len(query) > MAX_QUERY_LENGTH:
        raise QueryError(f"The query is longer than {MAX_QUERY_LENGTH:,} characters.")
    if not query.strip():
        return None
    node = _parse_disjunction(deque(_iter_symbols(query)), 0)
    if node is None:
        raise QueryError("The query has no letters or digits to search for.")
    if not _has_required_term(node):
        raise QueryError("The query, or one side of an OR, only excludes terms. Add a word to search for.")
    return node


def _has_required_term(node: Node) -> bool:
    if isinstance(node, Term):
        return True
    return node.operator != "NOT" and (any if node.operator == "AND" else all)(map(_has_required_term, node.members))


def iter_positive_terms(node: Node, is_positive: bool = True) -> Iterator[Term]:
    """Yield the terms that are not negated, which are the ones to highlight."""
    if isinstance(node, Group):
        for member in node.members:
            yield from iter_positive_terms(member, is_positive != (node.operator == "NOT"))
    elif is_positive:
        yield node


def parse_phrase(text: str) -> Term | None:
    """Parse `text` as a phrase. Each hyphen is optional, since extraction removes hyphens at line breaks."""
    hyphens = [hyphen.start() for hyphen in _HYPHEN.finditer(text)][:_MAX_HYPHENS]
    dehyphenated = (text[:offset] + text[offset + 1 :] for offset in hyphens)
    variants = text, text.replace(_ZERO_WIDTH_NON_JOINER, " "), *dehyphenated
    spellings = tuple(dict.fromkeys(map(tokenize_text, variants)))
    return Term("phrase", spellings) if spellings[0] else None


def _iter_symbols(query: str) -> Iterator[Term | str]:
    lexemes = _LEXEME.findall(_UNSPACED_OPERATOR.sub(r" \g<0> ", query))
    for index, lexeme in enumerate(lexemes):
        if lexeme in _OPERATORS and index < len(lexemes) - 1 and (index or lexeme == "NOT"):
            yield _OPERATORS[lexeme]
            continue
        opening = "".join(_OPENING.findall(lexeme)[:1])
        yield from ("(" if sign == "(" else "NOT" for sign in opening if sign != "+")
        body = lexeme[len(opening) :]
        inner = body.rstrip(")")
        quoted = _QUOTED.fullmatch(inner)
        # The parentheses of f(x) do not close a group.
        closing = len(body) - len(inner) - (0 if quoted else max(inner.count("(") - inner.count(")"), 0))
        if term := _parse_quoted(*quoted.groups("")) if quoted else _parse_word(inner):
            yield term
        elif opening.endswith("-"):
            yield ""  # An empty operand, so that the NOT does not apply to the next term.
        yield from ")" * closing


def _parse_quoted(text: str, suffix: str) -> Term | None:
    if suffix.startswith("~"):
        raise QueryError("A ~ cannot follow a phrase. Remove the quotes to search for its words separately.")
    term = parse_phrase(text)
    is_prefix = term and len(term.spellings[0]) > 1 and (suffix or re.search(r"\w\w\*$", text))
    return Term("prefix", term.spellings) if term and is_prefix else term


def _parse_word(text: str) -> Term | None:
    if _INNER_WILDCARD.fullmatch(text):
        raise QueryError("A * can only end a word, as in glaci*. For one unknown letter, write woman~.")
    fuzzy = _FUZZY.fullmatch(text)
    term = parse_phrase(fuzzy[1] if fuzzy else text)
    if term is None or term.spellings == (("+",),):
        return None
    first = term.spellings[0]
    if text.endswith("*") and (len(first) > 1 or first[0].isascii() or len(first[0]) > 1):
        if len(first) == 1 and len(first[0]) < _MIN_PREFIX_LENGTH:
            raise QueryError(f"Put at least {_MIN_PREFIX_LENGTH} letters before a *.")
        return Term("prefix", term.spellings)
    if fuzzy and len(first) == 1:
        if fuzzy[2] not in ("", "1", "2"):
            raise QueryError("A word can be within one or two edits: write word~ or word~2.")
        return Term("fuzzy", (first,), int(fuzzy[2] or 1))
    return Term("word", term.spellings) if len(first) == 1 == len(term.spellings) else term


def _parse_disjunction(symbols: deque[Term | str], depth: int) -> Node | None:
    """Parse up to the parenthesis that closes this group. Unmatched parentheses are ignored."""
    alternatives: list[list[Node | None]] = [[]]
    while symbols:
        if symbols[0] == ")" and depth:
            symbols.popleft()
            break
        if symbols[0] not in ("AND", "OR", ")"):
            alternatives[-1].append(_parse_operand(symbols, depth))
        elif symbols.popleft() == "OR":
            alternatives.append([])
    return _build_group("OR", [_build_group("AND", members) for members in alternatives])


def _parse_operand(symbols: deque[Term | str], depth: int) -> Node | None:
    if depth > _MAX_DEPTH:
        raise QueryError(f"The query is nested more than {_MAX_DEPTH} levels deep.")
    is_negated = False
    while symbols and symbols[0] == "NOT":
        is_negated = not is_negated
        symbols.popleft()
    if not symbols or symbols[0] in ("AND", "OR", ")"):
        return None
    symbol = symbols.popleft()
    node = symbol if isinstance(symbol, Term) else _parse_disjunction(symbols, depth + 1) if symbol == "(" else None
    return Group("NOT", (node,)) if node and is_negated else node


def _build_group(operator: Literal["AND", "OR"], members: list[Node | None]) -> Node | None:
    unique_members = tuple(dict.fromkeys(filter(None, members)))
    return Group(operator, unique_members) if len(unique_members) > 1 else unique_members[0] if unique_members else None
