"""The main job in LiteParse. It uses the native result, which avoids the wrapper's copy into dataclasses."""

import functools
from typing import Any

from liteparse._liteparse import LiteParse

from benchmarks.peers.pool import Rows, run_peer


@functools.cache
def get_parser(**options: Any) -> LiteParse:
    return LiteParse(
        ocr_enabled=False, quiet=True, extract_links=False, max_pages=1_000_000, continue_on_page_error=True, **options
    )


def read_file(source: str, content: bytes, rows: Rows) -> None:
    result = get_parser(emit_word_boxes=True, extract_images=True, output_format="text").parse_bytes(content)
    boxes: dict[int, list[tuple[float, ...]]] = {}
    for image in result.images:
        box = image.bbox
        boxes.setdefault(image.page, []).append((box.x, box.y, box.x + box.width, box.y + box.height))
        if image.duplicate_of is None:
            rows.images.append({"source": source, "page_number": image.page, "image": image.bytes})
    for page in result.pages:
        words = [word for item in page.text_items for word in item.words]
        rows.pages.append(
            {
                "source": source,
                "page_number": page.page_num,
                "text": page.text,
                "word": [word.text for word in words],
                "x0": [word.x for word in words],
                "top": [word.y for word in words],
                "x1": [word.x + word.width for word in words],
                "bottom": [word.y + word.height for word in words],
                "image_boxes": boxes.get(page.page_num, []),
            }
        )


if __name__ == "__main__":
    run_peer(read_file)
