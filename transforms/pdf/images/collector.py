"""Collect the images of a page range. Each is encoded once, and every placement is recorded."""

import math

import numpy as np
import pikepdf

from schemas.codes import Code, InputError, Stage
from schemas.document import NewImage, Page, PageImages
from schemas.geometry import Boxes, CoordinateTransform, Matrix, compute_bounds
from schemas.monitoring import Step, StepMonitor
from schemas.sources import compute_hash
from transforms.pdf import objects
from transforms.pdf.images.colours import ColourResolver
from transforms.pdf.images.encoding import ImageEncoder, Mirror
from transforms.pdf.images.hashing import ObjectHasher
from transforms.pdf.images.placements import Placement

_DAMAGED_DETAIL = "Part of an image's data is missing or garbled; the rest is stored."


class ImageCollector:
    def __init__(self, pdf: pikepdf.Pdf, keep_original: bool, monitor: StepMonitor) -> None:
        self._pdf, self._keep_original, self._monitor = pdf, keep_original, monitor
        self._hasher = ObjectHasher()
        self._colours = ColourResolver(pdf, self._hasher)
        self._errors: dict[str, InputError | None] = {}
        self._damaged_ids: set[str] = set()
        self._intact_ids: dict[tuple[int, int], str] = {}

    def add_images(self, page: Page, placements: list[Placement], transform: CoordinateTransform) -> None:
        boxes = compute_boxes(placements, transform)
        is_retained = transform.get_visibility_mask(boxes) & np.isfinite(boxes).all(axis=0)
        page.images = PageImages([], boxes, [])
        for index in is_retained.nonzero()[0].tolist():
            try:
                page.images.image_ids.append(self._store_image(placements[index], transform, page))
            except Exception as error:
                page.add_problem(Stage.IMAGE, _convert_error(error))
                is_retained[index] = False
        page.images = page.images._replace(boxes=boxes[:, is_retained])

    def _store_image(self, placement: Placement, transform: CoordinateTransform, page: Page) -> str:
        image = placement.image
        if image_id := self._intact_ids.get(key := image.objgen):
            return image_id
        self._monitor.begin_step(Step.IMAGE, key[0])
        digest = self._hasher.hash_object(image)
        # The object number of an inline image differs in the next worker process.
        self._monitor.begin_step(Step.IMAGE, int.from_bytes(digest[:7]))
        fill_colour = self._colours.resolve_fill(placement.fill) if image.get_bool("/ImageMask", False) else b""
        image_id = compute_hash(digest, fill_colour) if fill_colour else digest[:16].hex()
        if image_id not in self._errors:
            mirror, rotation = _compute_orientation(placement.matrix, transform.turns)
            encoder = ImageEncoder(self._pdf, self._colours, self._keep_original)
            try:
                page.images.new.append(NewImage(image_id, encoder.encode_image(image, fill_colour, mirror), rotation))
                self._errors[image_id] = None
            except Exception as error:
                self._errors[image_id] = _convert_error(error)
            if not encoder.is_complete:
                self._damaged_ids.add(image_id)
        if image_error := self._errors[image_id]:
            raise image_error
        if image_id in self._damaged_ids:
            page.add_problem(Stage.IMAGE, InputError(Code.IMAGE_DAMAGED, _DAMAGED_DETAIL))
        elif not fill_colour:
            self._intact_ids[key] = image_id
        return image_id


def compute_boxes(placements: list[Placement], transform: CoordinateTransform) -> Boxes:
    with np.errstate(all="ignore"):
        bounds = np.array([compute_bounds(placement.matrix) for placement in placements], np.float32)
        return transform.transform_boxes(bounds.reshape(-1, 4).T)


def _convert_error(error: Exception) -> InputError:
    return objects.convert_error(error, Code.IMAGE_DAMAGED, "An image cannot be read from the file.")


def _compute_orientation(matrix: Matrix, page_turns: int) -> tuple[Mirror, int]:
    """Return the mirroring and subsequent clockwise rotation that make the stored pixels match the page."""
    a, b, c, d = matrix[:4]
    mirror: Mirror = "" if a * d >= b * c else "horizontal" if a < 0 < d else "vertical"
    angle = math.atan2(-b, -a) if mirror == "horizontal" else math.atan2(b, a)
    return mirror, (90 * page_turns - round(math.degrees(angle))) % 360
