"""Access restrictions stated in metadata: DSpace fields, and the columns of sheets and input lists."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from enum import Enum, auto

from schemas.access import Access, AccessDecision, select_strictest
from transforms.sources.dates import find_dates, parse_end_date


class _Role(Enum):
    """How the values under a heading are interpreted."""

    EMBARGO_START = auto()
    EMBARGO_END = auto()
    LEASE_END = auto()
    RESTRICTION = auto()  # Restricted unless the value is open or false.
    ACCESS = auto()  # Restricted unless the value is open or true.
    RELEASE_DATE = auto()
    RIGHTS = auto()  # Usually a licence or copyright statement: restricted only by a known label.
    NOTE = auto()
    ABSTRACT = auto()


# All patterns except _PERMANENT apply to the result of `_normalize_text`.
_ACCESS_WORD = r"(open|public)?acc?ess?o?(rights?|level|status|type|conditions?)?|zug(riff|ang)\w*|toegang\w*|dostep"
_NON_ACCESS_WORD = r"\b(url|link|path|file|copy|count|id|number|last|mode|points?|date|time|data|fee)\b"
_ROLE_PATTERNS = {
    _Role.EMBARGO_START: r"embarg.*(start|begin)|(start|begin).*embarg",
    _Role.EMBARGO_END: r"embarg|sperrfrist|(restrict\w*|closed|private|confidential|not available) ?(until|till|end)",
    _Role.LEASE_END: r"\b(public|open|access|available) ?(until|till)\b|\blease ?(end|until|expir)",
    _Role.RESTRICTION: r"^(?!.*\b(re)?use\b).*\brestrict|confidential|(^|\bis ?|^local )(private|closed|withdrawn)$"
    r"|(^|\bis ?|^local )(hidden|hide|suppress(ed)?|withh[eo]ld)( from (the )?public)?$"
    r"|\b(closed|limited|controlled|private|no( public| open)?|not open) ?access$"
    r"|\baccess (is )?(closed|limited|denied|blocked)$|\b(no[nt] ?public|(staff|campus|internal)( use| access)? only)$",
    _Role.ACCESS: rf"^(?!.*{_NON_ACCESS_WORD}).*\b({_ACCESS_WORD}|visibility|availability)\b"
    r"|(^|\bis ?|^local )(public|open|visible|unrestricted|permissions?)$"
    r"|^(local )?(is )?((publicly|openly|freely) )?(available|accessible|visible)( to| for| publicly| online)?$",
    _Role.RELEASE_DATE: r"available|\blift|liftdate|release|\b(access date|(public|open) (from|after|on|date))\b",
    _Role.RIGHTS: rf"rights|restrict|\b({_ACCESS_WORD}|droits|rechte|derechos|direitos|status|audience|security)\b",
    _Role.ABSTRACT: r"abstract|provenance",
    _Role.NOTE: r"description|note|comment|remark",
}

_FALSE = re.compile(r"0( \w+)?|n|no|none|false|n ?a|nein|non|nao|nee|keine?|aucune?|")
_TRUE = re.compile(r"1|y|yes|true|ja|oui|si|sim")
_PERMANENT = re.compile(r"(?i)for ?ever|indefinite|permanent|^\+?(9999|10000)-")
_EMBARGO_END_PREFIX = "info:eu-repo/date/embargoEnd/"
_EMBARGO_LABEL = re.compile(r"embarg|access right c f1cf|sperrfrist")
_NEGATED_RESTRICTION = re.compile(
    r"\b(no|not|non|without|sans|sin|sem|ohne|keine) ?(under |known )?(access )?(embarg|restri|confiden|einschr)\w*"
    r"( access| on access)?|\bembargo (has |was |is )?(been )?(lifted|expired|ended)"
)
_OPEN_LABEL = re.compile(
    r"\b(open(ly|access)?|oa|public(ly|o|a)?|free(ly)?|unrestricted|unlimited|unmanaged|anonymous|anyone|everyone|all"
    r"|world ?(wide)?|available|gold|green|hybrid|bronze|diamond|libre|livre|libero|ouvert|ab(i)?erto|aperto|obert"
    r"|offen(er|tlich)?|frei(er)?|uneingeschrankt(er)?|openbaar|vrij|otwarty|otevreny|avoin|oppen|apen|acik|c abf2"
    r"|открытыи|свободныи)\b"
)
_FILLER_WORDS = re.compile(
    r"\b(acc?ess?o?|accessible|zug(riff|ang|anglich)|toegang|dostep|pristup|erisim|доступ|en|this|the|an?|is|are|to|for"
    r"|and|under|in|on|of|item|work|thesis|article|file|document|full ?text|online|internet|web|users|domain|release"
    r"|entire|immediate(ly)?|view|download|read|from|after|since|info eu repo semantics"
    r"|https? (purl org (coar access right|eprint access rights)|vocabularies coar repositories org access rights))\b"
)
_OPEN_LICENCE = r"\bcc ?(by|0)\b|(https? (www )?)?creative ?commons"
_LICENCE_SUFFIX = re.compile(rf"({_OPEN_LICENCE}|\bcopyright|\ball rights reserved|\blicen[cs]ed\b).*")
_RESTRICTED_SENTENCE = (
    r"^(access( to (this|the) (\w+ ){1,3}?| )(is )?|(this|the) (item|thesis|work|file|document) is )"
    r"(restricted|limited to .* only)|^(restricted|closed) access( only)?$"
)
_RESTRICTED_LABEL = re.compile(
    rf"{_RESTRICTED_SENTENCE}|\b(closed|restricted|limited|controlled|no( public)?|campus|institutional) ?access"
    r"|\baccess (is )?(restricted|limited|denied)|^(strictly )?(closed|restricted|confiden[tc]i[ae]l\w*|vertraulich)\b"
    r"(?! (to |for )?(non ?commercial|personal|educational|(re)?use))|\bis confidential"
    r"|^(private|internal( use)?( only)?|limited|secret|withdrawn|gesperrt)$|\binternal use only"
    r"|\b(staff|students|users|members|faculty|campus|community|subscribers|university|institution|metadata) only"
    r"|\bonly (\w+ ){0,3}(to|for|by|on) (\w+ ){0,5}(staff|students|members|campus)\b"
    r"|\b(not (publicly |yet )?|un)(available|accessible)\b(?! for (commercial|re))|\bnot (open access|public$)"
    r"|\bacc?ess?o? (restr|reserv|riserv|limit|cerrado|fechado|ferme|chiuso|interdit)"
    r"|\b((ein)?geschrankt|beschrankt|kein)\w* zug(riff|ang)|\bzug(riff|ang)s? ?((ein)?geschrankt|beschrank|nur)"
    r"|\bbeperkte toegang|access rights? c (16ec|14cb)"
)
_HYPOTHETICAL = re.compile(r"\b(unless|if|some|may be (subject|restricted|embargoed|under))\b")
_EMBARGO_SENTENCE = re.compile(
    r"(?is)(?:embarg.{0,60}?\b(?:until|till|through|ends?|expir\w+|lift\w*)"
    r"|\b(?:restricted|withheld|(?:not\b.{0,20}|un)(?:available|accessible))\b.{0,40}?\b(?:until|till))\b(.{0,60})"
)
_DATE_WORD = re.compile(
    r"\b(\d\w*|jan(uary?)?|feb(ruary?)?|mar(ch)?|apr(il)?|may|jun[ei]?|jul[yi]?|aug(ust)?|sept?|oct(ober)?|nov|dec"
    r"|(sept|nov|dec)ember)\b"
)
_MAX_LABEL_LENGTH = 120  # A longer rights statement is often site-wide boilerplate that mentions embargoes in general.

_UNDATED = date.min
_NO_END = date.max


def evaluate_access(
    pairs: Iterable[tuple[str, str]],
    today: date,
    *,
    has_policies: bool = False,
    is_embargo_field: Callable[[str], bool] = lambda _: False,
) -> AccessDecision | None:
    """The restriction that the (heading, value) `pairs` of one document impose on `today`, or None if there is none.

    With `has_policies`, only embargo dates and the headings that `is_embargo_field` accepts are evaluated.
    An embargo without a date applies only if no other pair gives its end date.
    """
    end_dates: list[date] = []
    decisions = []
    for heading, value in pairs:
        role, is_declared = _classify_heading(heading), is_embargo_field(heading)
        if not (role or is_declared or value.startswith(_EMBARGO_END_PREFIX)) or not (value := value.strip()):
            continue
        if is_declared or role in (_Role.EMBARGO_START, _Role.EMBARGO_END) or value.startswith(_EMBARGO_END_PREFIX):
            is_start = role == _Role.EMBARGO_START
            end_dates += _parse_embargo_terms(value, today, is_declared or not has_policies, is_start)
        elif role and not has_policies:
            for result in _evaluate_label(role, value, today):
                if isinstance(result, date):
                    end_dates.append(result)
                else:
                    decisions.append(AccessDecision(result))
    if (end_date := max(end_dates, default=None)) and (end_date == _UNDATED or end_date > today):
        decisions.append(AccessDecision(Access.EMBARGOED, None if end_date in (_UNDATED, _NO_END) else end_date))
    return select_strictest(decisions) if decisions else None


def is_access_heading(heading: str) -> bool:
    """Whether `heading` is dedicated to access or an embargo, unlike a general rights, date or description field."""
    return _classify_heading(heading) not in (None, _Role.RELEASE_DATE, _Role.RIGHTS, _Role.NOTE, _Role.ABSTRACT)


def may_restrict_access(heading: str) -> bool:
    """Whether `evaluate_access` evaluates the values under `heading`."""
    return _classify_heading(heading) is not None


def _normalize_text(text: str) -> str:
    """Lower-case words without diacritics, separated by single spaces. camelCase is split."""
    text = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).replace("©", " copyright "))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", text).casefold()))


@functools.lru_cache(4096)
def _classify_heading(heading: str) -> _Role | None:
    words = _normalize_text(re.sub(r"\[[\w*-]*\]\s*$", "", heading))
    return next((role for role, pattern in _ROLE_PATTERNS.items() if re.search(pattern, words)), None)


def _find_future_dates(value: str, today: date) -> list[date]:
    return [day for day in find_dates(value) if day > today]


def _parse_embargo_terms(value: str, today: date, accepts_words: bool = True, is_start: bool = False) -> list[date]:
    if accepts_words and _PERMANENT.search(value):
        return [_NO_END]
    if not is_start and (end_date := parse_end_date(value)):
        return [end_date, *(_find_future_dates(value, today) if len(value.split()) > 3 else ())]
    words = _normalize_text(value)
    if not accepts_words or (_FALSE.fullmatch(words) and value.isascii()) or _is_open_label(words):
        return _find_future_dates(value, today) if accepts_words else []
    return [_UNDATED, *(() if is_start else _find_future_dates(value, today))]


def _is_open_label(words: str) -> bool:
    """Whether `words` state open access and nothing else, so that "open to staff" is not open."""
    words = _NEGATED_RESTRICTION.sub("open", words)
    label = _LICENCE_SUFFIX.sub("", words)
    is_open = _OPEN_LABEL.search(label) or re.search(_OPEN_LICENCE, words)
    remainder = _DATE_WORD.sub("", _OPEN_LABEL.sub("", _FILLER_WORDS.sub("", label)))
    return bool(is_open) and not remainder.strip() and not _RESTRICTED_LABEL.search(words)


def _evaluate_label(role: _Role, value: str, today: date) -> Iterator[date | Access]:
    """Yields the end date of each embargo in `value`, and the access level of each other restriction."""
    if role == _Role.RELEASE_DATE:
        yield from [_NO_END] if _PERMANENT.match(value) else _find_future_dates(value, today)
        if (release_date := parse_end_date(value)) and release_date > today:  # Such as one with a two-digit year.
            yield release_date
        elif not release_date:
            yield from _evaluate_statement(_Role.RIGHTS, value, today)
    elif role == _Role.LEASE_END:
        if not _PERMANENT.search(value) and (parse_end_date(value) or today) <= today:
            yield Access.RESTRICTED
    elif role in (_Role.ACCESS, _Role.RESTRICTION):
        words = _normalize_text(value)
        if _is_open_label(words) or (not _DATE_WORD.sub("", words).strip() and parse_end_date(value)):
            yield from _find_future_dates(value, today)
        elif not (_TRUE if role == _Role.ACCESS else _FALSE).fullmatch(words) or not (words or value.isascii()):
            yield from _parse_restriction(value, words, today)
    else:
        for match in _EMBARGO_SENTENCE.finditer(value):
            yield from _find_future_dates(match[1], today)
        if role != _Role.ABSTRACT and (role == _Role.RIGHTS or re.search(r"(?i)restricted|limited|closed", value)):
            yield from _evaluate_statement(role, value, today)


def _evaluate_statement(role: _Role, value: str, today: date) -> Iterator[date | Access]:
    is_label = role == _Role.RIGHTS and len(value) <= _MAX_LABEL_LENGTH
    for sentence in re.split(r"(?<=[^\W\d]{4})[.;]\s|\n", value):
        words = _NEGATED_RESTRICTION.sub("open", _normalize_text(sentence))
        if role == _Role.NOTE:
            is_restricted = bool(re.search(_RESTRICTED_SENTENCE, words))
        else:
            is_restricted = bool(_RESTRICTED_LABEL.search(words) or (is_label and _EMBARGO_LABEL.search(words)))
        if is_restricted and (is_label or not _HYPOTHETICAL.search(words)):
            yield from _parse_restriction(sentence, words, today)
            yield from _find_future_dates(value, today) if is_label else ()


def _parse_restriction(value: str, words: str, today: date) -> list[date] | list[Access]:
    subject, *terms = re.split(r"\b(?:until|till|jusqu|bis|hasta)\b", words)
    if _EMBARGO_LABEL.search(words) and (terms or not _RESTRICTED_LABEL.search(words)):
        return _parse_embargo_terms(value, today)
    # "Open until" is a lease, whose date does not end a restriction.
    end_date = max(_find_future_dates(value, today), default=None) or parse_end_date(value)
    if terms and end_date and not _is_open_label(subject):
        return [end_date]
    return [Access.WITHDRAWN if words == "withdrawn" else Access.RESTRICTED]
