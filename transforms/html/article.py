"""Article extraction: select the element with the densest prose, expand it, and exclude the boilerplate in it."""

from collections.abc import Sequence

from transforms.html.boilerplate import Role, classify_element
from transforms.html.visible_text import Block, Element

_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
# These tags contain a fragment of a text, so their density is added to the parent without decay.
_TEXT_TAGS = _HEADINGS | frozenset("p li ul ol dl dd dt pre blockquote span font b i em strong a tr tbody".split())
_MAX_LABEL_LENGTH = 25  # The length that is subtracted from each block, so that short labels do not count as prose.
_MIN_PROSE_LENGTH = 50
_DENSITY_DECAY = 0.5
_MIN_PROSE_GAIN = 0.25
_MAX_LINK_RATIO = 0.7


class _Region:
    """An element that contains `blocks[first:stop]`. The sums exclude the boilerplate inside it."""

    __slots__ = (
        "density",
        "element",
        "first",
        "is_excluded",
        "link_length",
        "parent",
        "prose_length",
        "role",
        "stop",
        "weight",
    )

    def __init__(self, element: Element, parent: _Region | None, first: int, first_text: str) -> None:
        self.element, self.parent, self.first, self.stop = element, parent, first, first
        self.role = classify_element(element, first_text)
        self.weight: float = self.role.value * (parent.weight if parent else 1.0)
        self.prose_length = self.link_length = self.density = 0.0
        self.is_excluded = self.role is Role.BOILERPLATE or self.role is Role.COMMENTS


def select_article_blocks(blocks: Sequence[Block], title: str) -> list[Block]:
    """Return the `blocks` of the article, or an empty list if the page has none."""
    regions = _build_regions(blocks)
    core = max(regions.values(), key=_score_region, default=None)
    if core is None or core.prose_length < _MIN_PROSE_LENGTH:
        return []
    article = _expand_region(core)
    _propagate_exclusions(core, regions)
    included = [block for block in blocks[article.first : article.stop] if not regions[block.container].is_excluded]
    return _trim_blocks(included, title)


def _measure_length(text: str) -> int:
    """Return the UTF-8 length of `text`, which compensates for scripts that need fewer characters per word."""
    return len(text) if text.isascii() else len(text.encode())


def _measure_prose(block: Block) -> float:
    unlinked_ratio = 1 - block.link_length / len(block.text)
    if unlinked_ratio < 1 - _MAX_LINK_RATIO or block.container.tag in _HEADINGS:
        return 0
    length = _measure_length(block.text) * unlinked_ratio
    return max(length - _MAX_LABEL_LENGTH, length / 10)


def _build_regions(blocks: Sequence[Block]) -> dict[Element, _Region]:
    """Return a region for each element that contains text, parents before children."""
    regions: dict[Element, _Region] = {}
    for index, block in enumerate(blocks):
        for element in block.container.list_ancestry(regions):
            parent = regions[element.parent] if element.parent else None
            regions[element] = _Region(element, parent, index, block.text)
        region, prose_length = regions[block.container], _measure_prose(block)
        region.stop = index + 1
        region.prose_length += prose_length
        region.density += prose_length
        region.link_length += block.link_length
    for region in reversed(regions.values()):
        if parent := region.parent:
            parent.stop = max(parent.stop, region.stop)
            if not region.is_excluded:
                parent.prose_length += region.prose_length
                parent.link_length += region.link_length
                is_part = region.element.tag in _TEXT_TAGS or region.stop - region.first == 1
                parent.density += region.density * (1 if is_part else _DENSITY_DECAY)
    return regions


def _score_region(region: _Region) -> float:
    return region.density * region.weight * region.prose_length / (region.prose_length + region.link_length + 1)


def _expand_region(core: _Region) -> _Region:
    """Expand `core` to ancestors that add much prose and few links, since advertisements split an article."""
    article = inner = core
    while not inner.is_excluded and (outer := inner.parent):
        prose_length, link_length = outer.prose_length - article.prose_length, outer.link_length - article.link_length
        if prose_length > _MIN_PROSE_GAIN * article.prose_length and prose_length > 4 * link_length:
            article = outer
        if outer.element.tag == "article" or inner.element.tag == "article":
            break
        inner = outer
    return article


def _propagate_exclusions(core: _Region, regions: dict[Element, _Region]) -> None:
    """Exclude link lists and the descendants of excluded regions, but never `core` or its ancestors."""
    ancestors = set()
    region: _Region | None = core
    while region:
        ancestors.add(region)
        region = region.parent
    for region in regions.values():
        is_link_list = region.element.tag in ("div", "section", "ul") and region.link_length > 2 * region.prose_length
        is_parent_excluded = region.parent is not None and region.parent.is_excluded
        region.is_excluded = region not in ancestors and (region.is_excluded or is_link_list or is_parent_excluded)


def _is_link(block: Block) -> bool:
    return block.link_length > _MAX_LINK_RATIO * len(block.text)


def _trim_blocks(blocks: list[Block], title: str) -> list[Block]:
    """Remove the headline, which is stored as the title, and trailing links and headings from `blocks`."""
    blocks = [
        block
        for index, block in enumerate(blocks)
        if index > 3 or not (block.container.tag == "h1" or block.text == title)
    ]
    while blocks and (_is_link(blocks[-1]) or blocks[-1].container.tag in _HEADINGS):
        blocks.pop()
    return blocks
