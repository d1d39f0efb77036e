"""Parse the alerts file. A line that may mean anything other than one literal phrase is rejected."""

import re
from pathlib import Path

from schemas.codes import InputError, UsageError
from schemas.search import MAX_ALERT_TERMS
from transforms.search.text.folding import fold_text
from transforms.sources.text import decode_text

_MAX_FILE_BYTES = 4 << 20
_IGNORED_LINE = re.compile(r"[\s,;\"]*|sep=.|#+\s.*")  # An empty row, Excel's separator hint, or a comment.
_LIST_MARKER = re.compile(
    r"[^\w#]*?(?:[*+]\s|\[[xX]\]|\d+\)|\d+\.\s|\d\d?\.(?!\d)"
    r"|(?:[a-z]|[ivx]+)\.\s|(?:[a-zA-Z]|[IVXivx]+)\)\s)"
)
_PATTERN_SYNTAX = re.compile(
    r"[*?\\~\uff0a\uff1f]|\s[#+]\s|[^\W\d]%|%[^\W\d]|\s(?:OR|AND)\s.*[a-z]|[a-z].*\s(?:OR|AND)\s"
)
# The valid separators between the words of a phrase: one space, or the punctuation of names, codes and addresses.
_PHRASE_GAP = re.compile(
    r"[.'\u2019]?(?:[^\S\t]|\s&\s)?|[-\u2010-\u2013.'\u2019\u02bc/:@&_\u00b7\u30fb\u05be\u05f3\u05f4\u200b(]+"
)
_NUMBERING = (("1", "2"), ("01", "02"), ("a.", "b."), ("i.", "ii."))


def read_terms(path: str | Path) -> tuple[str, ...]:
    terms: list[str] = []
    for line_number, line in enumerate(_read_text(path).splitlines(), 1):
        line = line.strip()
        if _IGNORED_LINE.fullmatch(line):
            continue
        marker = _LIST_MARKER.match(line)
        term = line[marker.end() :].strip() if marker and fold_text(line[marker.end() :]).strip() else line
        term = term.lstrip(",;").lstrip("-\u2013\u2022\u00b7 \t").rstrip(",; \t") if fold_text(term).strip() else term
        if problem := _find_problem(term, terms[-1] if terms else ""):
            raise UsageError(f"Line {line_number} of the alerts file {path} {problem}")
        terms.append(term[1:-1].strip() if term[0] == term[-1] == '"' else term)
    if not terms:
        raise UsageError(f"The alerts file {path} has no terms.")
    if len(unique_terms := tuple(dict.fromkeys(terms))) > MAX_ALERT_TERMS:
        raise UsageError(f"The alerts file {path} has more than {MAX_ALERT_TERMS:,} terms.")
    return unique_terms


def _read_text(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise UsageError(f"The alerts file {path} is larger than {_MAX_FILE_BYTES >> 20} MiB.")
        return decode_text(data, str(path))
    except OSError as error:
        raise UsageError(f"The alerts file {path} cannot be read ({error.strerror}).") from None
    except InputError:
        raise UsageError(f"The alerts file {path} is not in the encoding UTF-8. Save it as UTF-8 text.") from None


def _find_problem(term: str, previous_term: str) -> str | None:
    """Return the end of an error message if a document could contain what `term` means and yet not match it."""
    if "\0" in term or "\ufffd" in term:
        return "has an invalid character. Save the file as UTF-8 text."
    if not fold_text(term).strip():
        return "has no letters or digits, so it could never be found."
    if syntax := _PATTERN_SYNTAX.search(term):
        return f"has a wildcard, an operator or a comment in {syntax[0]!r}. Write each form on its own line."
    if tuple(text.lower().partition(" ")[0] for text in (previous_term, term)) in _NUMBERING and " " in term:
        return "seems to be numbered. Remove the numbers or letters before the terms."
    # Word characters become line breaks, which no term contains.
    masked = "".join(character if fold_text(character) == " " else "\n" for character in term)
    for gap in filter(None, masked.split("\n")[1:-1]):
        if not _PHRASE_GAP.fullmatch(gap):
            return (
                f"has {gap!r} between words, so it may contain several terms or columns. Write one "
                "term per line, with no other column. Inside a phrase write one space: punctuation is not matched."
            )
    return None
