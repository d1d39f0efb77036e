"""Parse the query string of a request, and validate it against the limits."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest

from schemas.search import Filters, Grouping, QueryError
from transforms.search.text.query import Group, Node, Term, parse_query
from transforms.web import limits

FILTERS = ("collection", "author", "year", "access", "file")

_MAX_VALUES = Field(max_length=limits.MAX_FILTER_VALUES)
_Names = Annotated[tuple[Annotated[str, Field(max_length=limits.MAX_FILTER_LENGTH)], ...], _MAX_VALUES]
_RANGE = re.compile(r"([0-9]{1,9})(?:[-\u2013]([0-9]{1,9}))?")


class RequestParameters(BaseModel):
    """The parameters of all routes. Unknown ones are ignored, since shared links often gain tracking parameters."""

    q: str = ""
    by: Grouping = "document"
    collection: _Names = ()
    author: _Names = ()
    year: Annotated[tuple[int, ...], _MAX_VALUES] = ()
    access: _Names = ()
    file: _Names = ()
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=10, ge=1, le=limits.MAX_PAGE_SIZE)
    page: int | None = Field(default=None, ge=1)
    match: int = Field(default=1, ge=1)
    pages: str = ""
    size: Literal["small", "large"] = "large"

    @classmethod
    def parse_arguments(cls, arguments: MultiDict[str, str]) -> Self:
        lists = ((name, list(filter(None, values))) for name, values in arguments.lists())
        fields = {name: values if name in FILTERS else values[0] for name, values in lists if values}
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise BadRequest(f"The parameter '{first['loc'][0]}' is invalid. {first['msg']}.") from None

    @property
    def filters(self) -> Filters:
        return Filters(self.file, self.collection, self.author, self.year, self.access)

    def validate_query(self) -> str:
        terms = list(_iter_terms(parse_query(self.q)))
        if len(terms) > limits.MAX_TERMS:
            raise QueryError(f"Search for at most {limits.MAX_TERMS} words or phrases at a time.")
        if sum(term.kind in ("prefix", "fuzzy") for term in terms) > limits.MAX_EXPANDING_TERMS:
            raise QueryError(f"At most {limits.MAX_EXPANDING_TERMS} words of a search may have a * or a ~.")
        return self.q

    def parse_page_selection(self, page_count: int) -> list[int] | None:
        """Return the page numbers in `pages`, or None for all pages."""
        selected: dict[int, None] = {}
        for token in re.sub(r"\s*([-\u2013])\s*", r"\1", self.pages).replace(",", " ").split():
            match = _RANGE.fullmatch(token)
            page_range = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not page_range or page_range[0] < 1 or page_range[-1] > page_count:
                raise BadRequest(f"Choose pages from 1 to {page_count}, written like this: 1, 4-6.")
            selected |= dict.fromkeys(page_range[: limits.MAX_SELECTED_PAGES + 1])
            if len(selected) > limits.MAX_SELECTED_PAGES:
                raise BadRequest(f"Choose at most {limits.MAX_SELECTED_PAGES} pages, or download the whole document.")
        return list(selected) or None


def _iter_terms(node: Node | None) -> Iterator[Term]:
    if isinstance(node, Group):
        for member in node.members:
            yield from _iter_terms(member)
    elif node:
        yield node
