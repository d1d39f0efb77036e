"""Classification of an element as article or boilerplate, by its tag, class, id and ARIA role."""

import functools
import re
from enum import Enum

from transforms.html.visible_text import Element


class Role(Enum):
    """The value is the weight of the element's text in article selection."""

    PLAIN = 1.0
    ARTICLE = 1.3
    BOILERPLATE = 0.4
    COMMENTS = 0.1


_BOILERPLATE_TAGS = frozenset(
    "nav aside footer header figcaption button select textarea label menu dialog form noscript".split()
)
_ARIA_ROLES = frozenset("navigation complementary contentinfo banner dialog alertdialog search menu toolbar".split())
_PROPERTIES = frozenset("author datePublished dateModified caption headline keywords publisher".split())
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+")
# Names that describe a state or topic (`has-sidebar`, `tag-social-media`) or an embedded post, and not a role.
_STATE = re.compile(
    r"(?:^|-)(?:has|with|without|no|not|is|and)-|^(?:tag|category|format|type|status|topic|author)-.*-|^(?:tag|category)-|embed"
)
_COMMENTS = re.compile(r"comment(?!ary|aries|ed|able)|kommentar|comentario|disqus|(?:^|-)(?:respond|replies)(?:-|$)")
_BOILERPLATE = re.compile(
    r"sidebar|footer|breadcrumb|related|recommend|newsletter|subscri(?:be|ption)|advert|sponsor|promo|social|shar(?:e|ing)"
    r"|caption|byline|cookie|consent|popup|modal|outbrain|taboola|trending|popular|pagination|copyright|masthead"
    r"|navbar|navigation|toolbar|signup|sign-up|login|dateline|timestamp|read-?(?:more|next|also)|more-(?:stories|from|news)"
    r"|screen-reader|sr-only|visually-?hidden|disclaimer|slideshow|gallery|carousel|nocontent|no-?print|editsection"
    r"|(?:^|-)(?:nav|menu|ads?|banner|tags|meta|author|bio|credits?|date|header|widget|rail|aside|teaser|cta|btn|button"
    r"|tools|print|rating|pager|skip|likes?|follow|categories)(?:-|$)"
)
_ARTICLE = re.compile(
    r"(?:article|entry|post|story|blog|news|main)-?(?:body|content|text)$|^(?:article|story|post|hentry)$"
)


def classify_element(element: Element, first_text: str) -> Role:
    tag, attributes = element.tag, element.attributes
    if tag in ("html", "body"):
        return Role.PLAIN
    role = Role.PLAIN
    if attributes:
        get = attributes.get
        if (item := get("itemprop")) == "articleBody":
            return Role.ARTICLE
        name = get("id", "")
        if name and _is_derived_from(name, first_text):
            name = ""
        role = _classify_names(f"{get('class', '')} {name}"[:500])
        if role != Role.COMMENTS and (item in _PROPERTIES or get("role") in _ARIA_ROLES or element.is_hidden):
            return Role.BOILERPLATE
    if role == Role.PLAIN and tag in ("article", "main"):
        return Role.ARTICLE
    return Role.BOILERPLATE if tag in _BOILERPLATE_TAGS and role != Role.COMMENTS else role


def _is_derived_from(name: str, heading: str) -> bool:
    """Return True if the id `name` is a slug of `heading`, as in `related-work`, and so does not denote a role."""
    words = _WORD_BREAK.sub(" ", name).lower().split()
    return len(words) > 1 and words == _WORD_BREAK.sub(" ", heading[:200]).lower().split()


@functools.lru_cache(4096)
def _classify_names(names: str) -> Role:
    roles = set(map(_classify_name, names.split()))
    if Role.COMMENTS in roles:
        return Role.COMMENTS
    if Role.BOILERPLATE in roles:
        return Role.PLAIN if Role.ARTICLE in roles else Role.BOILERPLATE
    return Role.ARTICLE if Role.ARTICLE in roles else Role.PLAIN


@functools.lru_cache(16384)
def _classify_name(name: str) -> Role:
    name = _WORD_BREAK.sub("-", name).lower().strip("-")
    if _STATE.search(name):
        return Role.PLAIN
    if _COMMENTS.search(name):
        return Role.COMMENTS
    if _BOILERPLATE.search(name):
        return Role.BOILERPLATE
    return Role.ARTICLE if _ARTICLE.search(name) else Role.PLAIN
