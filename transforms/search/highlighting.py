"""Worker tasks that highlight matches: in a copy of a PDF, or in a PNG of a page."""

import io
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pikepdf
from pikepdf import Array, Dictionary, Name
from PIL import Image

from schemas.codes import Code, InputError
from schemas.geometry import CoordinateTransform, fit_render_size, get_transform
from schemas.monitoring import Step, StepMonitor
from schemas.search import Box
from transforms.pdf import objects
from transforms.pdf.opening import OpenPdf
from transforms.search.originals import Original, open_page, run_on_original
from transforms.workers.heartbeat import Heartbeat

_HIGHLIGHT_RGB = (1.0, 0.88, 0.2)
_PRINT_FLAG = 4
# The transform of PDF user space, where y increases upwards and no crop or rotation applies.
_USER_SPACE = get_transform((0, 0, 0, 0), 0, 1)


def write_highlighted_pdf(
    heartbeat: Heartbeat,
    original: Original,
    target: str,
    marks: Mapping[int, Sequence[Sequence[Box]]],
    pages: Sequence[int] | None,
) -> Iterator[object]:
    def write_copy(pdf: OpenPdf, monitor: StepMonitor) -> None:
        if pdf.objects is None:
            raise InputError(Code.FILE_DAMAGED, "The file is too damaged to be copied.")
        for number in marks.keys() & (pages or marks):
            monitor.begin_step(Step.PAGE, number - 1)
            with open_page(pdf, number) as (_, transform):
                highlights = [_build_highlight(pdf.objects, transform, boxes) for boxes in marks[number] if boxes]
            page = next(objects.iterate_pages(pdf.objects, number - 1))
            # A new array, since pages may share one.
            page.Annots = Array([*objects.list_items(page.get("/Annots")), *highlights])
        monitor.begin_step(Step.FETCH, size=original[0].size)  # Saving has the same timeout as fetching.
        copy = pikepdf.new() if pages else pdf.objects
        for number in pages or ():
            copy.pages.append(pdf.objects.pages[number - 1])
        # The copy keeps the user password and the permissions of the source.
        encryption = None
        if pdf.password or pdf.objects.is_encrypted:
            encryption = pikepdf.Encryption(user=pdf.password or "", owner=secrets.token_hex(), allow=pdf.objects.allow)
        copy.save(target, encryption=encryption, fix_metadata_version=False)

    return run_on_original(heartbeat, original, write_copy)


def _build_highlight(pdf: pikepdf.Pdf, transform: CoordinateTransform, boxes: Sequence[Box]) -> pikepdf.Object:
    transformed = transform.convert_boxes(_USER_SPACE, np.array(boxes, np.float32).T)
    lines = [(x0, -bottom, x1, -top) for x0, top, x1, bottom in transformed.T.astype(float).round(2).tolist()]
    bounds = [aggregate(line[side] for line in lines) for side, aggregate in enumerate((min, min, max, max))]
    # Some viewers do not render a highlight without an appearance stream.
    rectangles = " ".join(f"{left:f} {low:f} {right - left:f} {high - low:f} re" for left, low, right, high in lines)
    appearance = pdf.make_stream(
        f"/Tint gs {' '.join(map(str, _HIGHLIGHT_RGB))} rg {rectangles} f".encode(),
        Type=Name.XObject,
        Subtype=Name.Form,
        BBox=bounds,
        Resources=Dictionary(ExtGState=Dictionary(Tint=Dictionary(BM=Name.Multiply))),
    )
    quad_points = [number for x0, low, x1, high in lines for number in (x0, high, x1, high, x0, low, x1, low)]
    return pdf.make_indirect(
        Dictionary(
            Type=Name.Annot,
            Subtype=Name.Highlight,
            Rect=bounds,
            QuadPoints=quad_points,
            C=list(_HIGHLIGHT_RGB),
            F=_PRINT_FLAG,
            AP=Dictionary(N=appearance),
        )
    )


def render_preview(
    heartbeat: Heartbeat, original: Original, number: int, ppi: float, boxes: Sequence[Box]
) -> Iterator[object]:
    def render_png(pdf: OpenPdf, monitor: StepMonitor) -> bytes:
        monitor.begin_step(Step.PAGE, number - 1)
        with open_page(pdf, number) as (canvas, transform):
            width, height, actual_ppi = fit_render_size(transform.width, transform.height, ppi)
            pixels = canvas.render_pixels(width, height, in_colour=True)
        mask = np.zeros(pixels.shape[:2], bool)
        for x0, top, x1, bottom in (np.maximum(box, 0) * actual_ppi / 72 for box in boxes):
            mask[int(top) : math.ceil(bottom), int(x0) : math.ceil(x1)] = True
        if boxes:
            pixels[mask] = pixels[mask] * _HIGHLIGHT_RGB
        png = io.BytesIO()
        Image.fromarray(pixels).save(png, "PNG", compress_level=2, dpi=(actual_ppi, actual_ppi))
        return png.getvalue()

    return run_on_original(heartbeat, original, render_png)
