"""The main job in PyMuPDF: one text page serves text, words and image boxes; each image is read once."""

import pymupdf

from benchmarks.peers.pool import WORD_COLUMNS, Rows, run_peer


def _extract_image(document: pymupdf.Document, xref: int, mask_xref: int) -> bytes:
    if not mask_xref:
        return bytes(document.extract_image(xref)["image"])
    colours, mask = pymupdf.Pixmap(document, xref), pymupdf.Pixmap(document, mask_xref)
    if colours.alpha:
        colours = pymupdf.Pixmap(colours, 0)
    if colours.n not in (1, 3):
        colours = pymupdf.Pixmap(pymupdf.csRGB, colours)
    if mask.irect != colours.irect:
        mask = pymupdf.Pixmap(mask, colours.width, colours.height, None)
    return bytes(pymupdf.Pixmap(colours, mask).tobytes("png"))


def read_file(source: str, content: bytes, rows: Rows) -> None:
    seen = set()
    with pymupdf.open(stream=content) as document:
        for number, page in enumerate(document, 1):
            images = page.get_images()
            text = page.get_textpage(flags=pymupdf.TEXTFLAGS_WORDS | (pymupdf.TEXT_PRESERVE_IMAGES if images else 0))
            x0, top, x1, bottom, word, *_ = list(zip(*text.extractWORDS(), strict=True)) or [()] * 5
            rows.pages.append(
                {
                    "source": source,
                    "page_number": number,
                    "text": text.extractText().encode(errors="replace"),
                    **dict(zip(WORD_COLUMNS, (word, x0, top, x1, bottom), strict=True)),
                    "image_boxes": [image["bbox"] for image in text.extractIMGINFO()] if images else [],
                }
            )
            for xref, mask_xref, *_ in images:
                if xref not in seen:
                    seen.add(xref)
                    image = _extract_image(document, xref, mask_xref)
                    rows.images.append({"source": source, "page_number": number, "image": image})


if __name__ == "__main__":
    pymupdf.TOOLS.mupdf_display_errors(False)
    run_peer(read_file)
