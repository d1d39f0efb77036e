"""The filters that label blocks: the title, the end of the text, dates and bylines."""

import itertools
import re

from transforms.html.boilerpipe.blocks import TextBlock

TITLE = "title"
END_OF_TEXT = "end of text"
MIGHT_BE_CONTENT = "might be content"
STRICTLY_NOT_CONTENT = "strictly not content"
LARGEST = "largest"

_END = re.compile(
    r"^(?:comments|[0-9]+ (?:comments|users responded in)|© reuters|please rate this|post a comment"
    r"|thanks for your comments - this feedback is now closed$)"
    r"|what you think\.\.\.|add (?:your )?comment|reader (?:views|comments)|have your say|rätta artikeln"
)
_MONTHS = "January February March April May June July August September October November December".split()
_DATE_OR_BYLINE = re.compile(
    rf"[0-9 ,./]*\b(?:{'|'.join(f'{month}|{month[:3]}' for month in _MONTHS)})?\b[0-9 ,:apm./]*(?:[CPSDMGET]{{2,3}})?$"
    r"|[Bb]y "
)
_TITLE_SEPARATORS = ("|»:", "|»:()", "|»:()-", "|»:()-,")


def label_ends(blocks: list[TextBlock]) -> None:
    for block in blocks:
        if block.word_count < 15 and _END.search(block.text.lower()):
            block.labels.add(END_OF_TEXT)


def label_titles(blocks: list[TextBlock], title: str) -> None:
    """Label the blocks that equal `title`, or its longest part, which omits the site name."""
    titles = {title}
    for separators in _TITLE_SEPARATORS:
        parts = [part.strip() for part in re.split(f"[{re.escape(separators)}]", title) if ".com" not in part]
        titles.add(max(parts, key=len, default=""))
    for block in blocks:
        if block.text in titles:
            block.labels.add(TITLE)


def promote_dates_and_bylines(blocks: list[TextBlock]) -> None:
    for block in blocks:
        if block.word_count <= 10 and _DATE_OR_BYLINE.match(block.text[:500]):
            block.is_content = True
            block.labels.add("metadata")


def add_preceding_labels(blocks: list[TextBlock], prefix: str = "") -> None:
    """Add each block's labels to the next block. As in the original, the first block is skipped."""
    for below, above in itertools.pairwise(reversed(blocks[1:])):
        below.labels |= {prefix + label for label in above.labels}
