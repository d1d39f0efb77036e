"""Visualization of a page's word and image boxes."""

from PIL import Image, ImageDraw

from transforms.reading.model import Page

BODY_COLOUR, MARGIN_COLOUR, IMAGE_COLOUR = (220, 30, 30), (0, 150, 60), (30, 80, 230)
_BLANK_SIDE = 1200


def overlay(page: Page) -> Image.Image:
    """Outline words in red, running headers and footers in green and images in blue, on the render or on white."""
    if not page.width_pt or not page.height_pt:
        raise ValueError(f"Page {page.page_number} of {page.filename} has no size, so it has no boxes to render.")
    if page.render:
        image = page.render.open().convert("RGB")
    else:
        zoom = _BLANK_SIDE / max(page.width_pt, page.height_pt)
        image = Image.new("RGB", (round(page.width_pt * zoom) or 1, round(page.height_pt * zoom) or 1), "white")
    boxes = [(placement.box, IMAGE_COLOUR) for placement in page.images("fractions")]
    for word in page.words("fractions"):
        boxes.append((word.box, BODY_COLOUR if page.body_start <= word.start < page.body_end else MARGIN_COLOUR))
    canvas, max_x, max_y = ImageDraw.Draw(image), image.width - 1, image.height - 1
    for (x0, top, x1, bottom), colour in boxes:
        canvas.rectangle(
            (round(x0 * max_x), round(top * max_y), round(x1 * max_x), round(bottom * max_y)), outline=colour
        )
    return image
