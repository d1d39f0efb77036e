"""The filters that join, split and remove blocks."""

from collections.abc import Callable

from transforms.html.boilerpipe.blocks import TextBlock
from transforms.html.boilerpipe.labels import STRICTLY_NOT_CONTENT, TITLE


def _fuse_blocks(blocks: list[TextBlock], should_fuse: Callable[[TextBlock, TextBlock], bool]) -> None:
    fused = blocks[:1]
    for block in blocks[1:]:
        if should_fuse(fused[-1], block):
            fused[-1].merge(block)
        else:
            fused.append(block)
    blocks[:] = fused


def fuse_by_density(blocks: list[TextBlock]) -> None:
    _fuse_blocks(blocks, lambda previous, block: previous.text_density == block.text_density)


def fuse_by_proximity(blocks: list[TextBlock], content_only: bool = False, same_depth: bool = False) -> None:
    _fuse_blocks(
        blocks,
        lambda previous, block: (
            block.is_content
            and block.first - previous.last <= 2
            and (previous.is_content or not content_only)
            and (previous.depth == block.depth or not same_depth)
        ),
    )


def fuse_by_label(blocks: list[TextBlock]) -> None:
    """Fuse any two adjacent labelled blocks. The original compares markup labels, which its parser never sets."""
    _fuse_blocks(blocks, lambda previous, block: bool(previous.labels and block.labels))


def fuse_after_content(blocks: list[TextBlock]) -> None:
    _fuse_blocks(
        blocks,
        lambda previous, block: (
            previous.is_content and block.link_density < 0.56 and STRICTLY_NOT_CONTENT not in block.labels
        ),
    )


def split_paragraphs(blocks: list[TextBlock]) -> None:
    """Split each block into its lines. As in the original, the new blocks have no word counts."""
    split = []
    for block in blocks:
        parts = [TextBlock([line], is_content=block.is_content, labels=set(block.labels)) for line in block.lines]
        split += parts if len(parts) > 1 else [block]
    blocks[:] = split


def remove_boilerplate(blocks: list[TextBlock], keep_title: bool = False) -> None:
    blocks[:] = [block for block in blocks if block.is_content or (keep_title and TITLE in block.labels)]
