"""The filters that decide which blocks are content."""

import itertools
import re
from collections.abc import Callable

from transforms.html.boilerpipe.blocks import TextBlock
from transforms.html.boilerpipe.labels import END_OF_TEXT, LARGEST, MIGHT_BE_CONTENT, STRICTLY_NOT_CONTENT, TITLE

_EMPTY_BLOCK = TextBlock([])
_CLAUSE_END = re.compile(r"(?<=[^\W_])[,.:;!?]+(?:[ \n]+|$)")


def mark_content(blocks: list[TextBlock], is_content: Callable[[TextBlock], bool]) -> None:
    for block in blocks:
        block.is_content = is_content(block)


def filter_content(blocks: list[TextBlock], predicate: Callable[[TextBlock], bool]) -> None:
    mark_content(blocks, lambda block: block.is_content and predicate(block))


def classify_blocks(blocks: list[TextBlock], rule: Callable[[TextBlock, TextBlock, TextBlock], bool]) -> None:
    for previous, block, following in zip([_EMPTY_BLOCK, *blocks], blocks, [*blocks[1:], _EMPTY_BLOCK], strict=False):
        block.is_content = rule(previous, block, following)


def is_content_by_word_count(previous: TextBlock, block: TextBlock, following: TextBlock) -> bool:
    if block.link_density > 0.333333:
        return False
    if previous.link_density > 0.555556:
        return block.word_count > 40 or following.word_count > 17
    return block.word_count > 16 or following.word_count > 15 or previous.word_count > 4


def is_content_by_density(previous: TextBlock, block: TextBlock, following: TextBlock) -> bool:
    if block.link_density > 0.333333:
        return False
    if previous.link_density > 0.555556:
        return following.text_density > 11
    if block.text_density > 9:
        return following.text_density > 0
    return following.text_density > 10 or previous.text_density > 4


def is_content_by_canola(previous: TextBlock, block: TextBlock, following: TextBlock) -> bool:
    if block.word_count > 19 or (block.linked_word_count > 0 and following.word_count > 11):
        return True
    is_among_text = following.word_count > 6 and not following.linked_word_count and not previous.linked_word_count
    return is_among_text and (block.word_count > 6 or previous.word_count > 7 or following.word_count > 19)


def has_clause(block: TextBlock) -> bool:
    return any(len(re.split("[ \n]+", clause)) >= 5 for clause in _CLAUSE_END.split(block.text)[:-1])


def drop_after_end(blocks: list[TextBlock], min_word_count: int) -> None:
    word_count = 0
    for index, block in enumerate(blocks):
        word_count += block.dense_word_count if block.is_content else 0
        if END_OF_TEXT in block.labels and word_count >= min_word_count:
            mark_content(blocks[index:], lambda _: False)
            return


def drop_trailing_end_markers(blocks: list[TextBlock]) -> None:
    word_count = 0
    for block in reversed(blocks):
        if END_OF_TEXT in block.labels:
            block.labels = (block.labels | {STRICTLY_NOT_CONTENT}) - {MIGHT_BE_CONTENT}
            block.is_content = False
        elif block.is_content and (word_count := word_count + block.word_count) > 200:
            return


def drop_trailing_headings(blocks: list[TextBlock]) -> None:
    content = (block for block in reversed(blocks) if block.is_content)
    mark_content(list(itertools.takewhile(lambda block: block.is_heading, content)), lambda _: False)


def keep_largest_block(blocks: list[TextBlock], min_sibling_words: int | None = None) -> None:
    """Keep only the largest content block and, if `min_sibling_words` is set, its siblings of that many words.

    Siblings are the blocks at the same depth with no shallower block in between.
    """
    if len(blocks) < 2:
        return
    largest = max((block for block in blocks if block.is_content), key=lambda block: block.word_count, default=None)
    _select_block(blocks, largest)
    if largest and min_sibling_words is not None:
        index = blocks.index(largest)
        for side in (blocks[:index][::-1], blocks[index:]):
            for block in itertools.takewhile(lambda block: block.depth >= largest.depth, side):
                block.is_content |= block.depth == largest.depth and block.word_count >= min_sibling_words


def keep_largest_dense_block(blocks: list[TextBlock]) -> None:
    if len(blocks) > 1 and (content := [block for block in blocks if block.is_content]):
        _select_block(blocks, max(content, key=lambda block: block.dense_word_count))


def _select_block(blocks: list[TextBlock], selected: TextBlock | None) -> None:
    for block in blocks:
        block.is_content = block is selected
        block.labels.add(LARGEST if block is selected else MIGHT_BE_CONTENT)


def expand_to_title(blocks: list[TextBlock]) -> None:
    start = next((index for index, block in enumerate(blocks) if block.is_content), -1)
    titles = [index for index, block in enumerate(blocks[: start + 1]) if TITLE in block.labels]
    if titles:
        mark_content(blocks[titles[-1] : start], lambda block: MIGHT_BE_CONTENT in block.labels)


def restore_large_blocks(blocks: list[TextBlock]) -> None:
    if largest := next((block for block in blocks if block.is_content and LARGEST in block.labels), None):
        mark_content(
            blocks, lambda block: block.is_content or (block.word_count >= 100 and block.depth == largest.depth)
        )


def restore_trailing_list(blocks: list[TextBlock]) -> None:
    depth = None
    for block in blocks:
        is_plain_item = block.is_list_item and not block.linked_word_count and MIGHT_BE_CONTENT in block.labels
        if block.is_content and LARGEST in block.labels:
            depth = block.depth
        elif depth is not None and block.depth > depth and is_plain_item:
            block.is_content = True
        else:
            depth = None


def fill_gaps(blocks: list[TextBlock]) -> None:
    """Mark a block between two content blocks as content. As in the original, only odd indexes are tested."""
    for previous, block, following in zip(blocks[::2], blocks[1::2], blocks[2::2], strict=False):
        block.is_content |= (
            previous.is_content and following.is_content and not block.linked_word_count and block.word_count > 6
        )
