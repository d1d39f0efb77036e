"""Assertions against the rendered page, so that no test shares the extractor's arithmetic."""

import numpy as np
import pypdfium2
from PIL import Image, ImageOps

from tests.pdf.cases import Result, get_box, open_image

RED, GREEN, BLUE, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0)
_BACKGROUND = (200, 230, 120)  # Neither black nor white, so that transparent pixels differ from both.


def render_page(result: Result, index: int = 0, background=(255, 255, 255)) -> tuple[Image.Image, float]:
    """Return the page's image and its pixels per point. PDFium ignores /UserUnit, so `width_pt` gives the scale."""
    with pypdfium2.PdfDocument(result.pdf) as pdf:
        image = pdf[index].render(scale=2, fill_color=(*background, 255)).to_pil().convert("RGB")
    return image, image.width / result.pages[index]["width_pt"]


def find_colour_box(result: Result, colour: tuple[int, int, int]) -> tuple[float, ...]:
    image, scale = render_page(result)
    rows, columns = (np.abs(np.asarray(image, int) - colour).max(axis=2) < 100).nonzero()
    return tuple(float(side / scale) for side in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))


def assert_box_fits(box: tuple[float, ...], rendered_box: tuple[float, ...], size: float) -> None:
    """Assert that `box` contains `rendered_box`, with margins that are plausible for a font of `size`."""
    margins = [rendered_box[0] - box[0], rendered_box[1] - box[1], box[2] - rendered_box[2], box[3] - rendered_box[3]]
    assert all(-0.06 * size <= side <= 0.5 * size for side in margins), (box, rendered_box)


def _sample_cells(image: Image.Image, columns: int, rows: int) -> np.ndarray:
    """Return the colour at the centre of each grid cell."""
    return np.asarray(image.convert("RGB").resize((columns, rows), Image.Resampling.NEAREST), int)


def assert_image_matches_page(result: Result, placement: int = 0, tolerance: int = 10) -> None:
    """Compare a stored 4 by 3 grid image with its rendering on the page. EXIF is applied, as `datasets` does."""
    entry = result.page["images"][placement]
    (row,) = (row for row in result.images if row["image_id"] == entry["image_id"])
    page, scale = render_page(result, background=_BACKGROUND)
    grid = (3, 4) if row["rotation"] % 180 else (4, 3)
    expected = _sample_cells(page.crop([round(side * scale) for side in get_box(entry)]), *grid)
    assert np.ptp(expected, axis=(0, 1)).max() > 40, "the viewer shows no picture here"
    standalone = ImageOps.exif_transpose(open_image(row)).convert("RGBA").rotate(-row["rotation"], expand=True)
    actual = _sample_cells(Image.alpha_composite(Image.new("RGBA", standalone.size, _BACKGROUND), standalone), *grid)
    assert np.abs(actual - expected).max() <= tolerance, f"stored {actual[0].tolist()}, shown {expected[0].tolist()}"
