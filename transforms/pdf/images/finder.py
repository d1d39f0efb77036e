"""Find where a page places its images, and collect them."""

import contextlib

from pikepdf import Object

from schemas import limits
from schemas.codes import Code, InputError, Stage
from schemas.document import Page
from schemas.protocols import Context, ImagePlacements
from schemas.sources import compute_hash
from transforms import registry
from transforms.pdf import objects
from transforms.pdf.content import ContentScanner
from transforms.pdf.engines.protocol import PageContent, PageObject
from transforms.pdf.images.collector import ImageCollector, compute_boxes
from transforms.pdf.images.placements import Placement, PlacementTracer
from transforms.pdf.opening import OpenPdf

# pikepdf's content parser raises TypeError for invalid operands.
_TRACE_ERRORS = (*objects.DAMAGE_ERRORS, InputError, TypeError)


class ImageFinder:
    def __init__(self, pdf: OpenPdf, context: Context, scanner: ContentScanner) -> None:
        self._pdf, self._context, self._options = pdf, context, context.options
        if pdf.objects is not None:
            self._tracer = PlacementTracer(pdf.objects, scanner)
            self._collector = self._create_collector()
        if self._options.images == "none":  # The document is not searched for images, so it may have some.
            context.scopes.add(registry.IMAGES)

    def add_images(self, page: Page, page_object: PageObject, content: PageContent, annotations: list[Object]) -> None:
        """Set `page.images`, including those in the appearance streams of `annotations`."""
        if self._options.images == "none":
            return
        try:
            placements = self._find_placements(page_object, content)
            placements += self._tracer.trace_annotations(annotations) if annotations else ()
        except _TRACE_ERRORS:
            self._context.scopes.add(registry.IMAGES)
            error = InputError(Code.PAGE_DAMAGED, "The page's images cannot be found in the file.")
            page.add_problem(Stage.IMAGE, error)
            return
        if placements:
            self._context.scopes.add(registry.IMAGES)
            if self._options.repeat_images:  # A new collector has stored none of the page's images yet.
                self._create_collector().add_images(page, placements, content.frame)
                _repeat_images(page)
            else:
                self._collector.add_images(page, placements, content.frame)

    def list_placements(self, page_object: PageObject, content: PageContent) -> ImagePlacements | None:
        with contextlib.suppress(*_TRACE_ERRORS):
            if placements := self._find_placements(page_object, content):
                pixel_counts = [image.get_int("/Width", 0) * image.get_int("/Height", 0) for image, _, _ in placements]
                key = content.frame, *((image.objgen, matrix) for image, matrix, _ in placements)
                return ImagePlacements(compute_boxes(placements, content.frame), pixel_counts, key)
        return None

    def _create_collector(self) -> ImageCollector:
        assert self._pdf.objects is not None
        return ImageCollector(self._pdf.objects, self._options.images == "original", self._context.monitor)

    def _find_placements(self, page_object: PageObject, content: PageContent) -> list[Placement]:
        """Pair the summary's images with the engine's matrices if their counts agree, or else parse the content."""
        summary = page_object.summary
        if self._pdf.objects is None and content.list_image_matrices(1):
            raise InputError(Code.FILE_DAMAGED, "The file's objects cannot be read.")
        if self._pdf.objects is None or not (summary.images or summary.needs_parsing):
            return []
        if not summary.needs_parsing:
            matrices = content.list_image_matrices(len(summary.images), summary.ends_with_images)
            if len(matrices) == len(summary.images):
                return list(map(Placement, summary.images, matrices, strict=False))
        return list(self._tracer.trace_page(page_object.dictionary))


def _repeat_images(page: Page) -> None:
    """Give each placement a row of its own in `images`. Past the limit the page keeps one row for each image."""
    image_ids, images = page.images.image_ids, {new.image_id: new for new in page.images.new}
    total_bytes = sum(len(images[image_id].image.data) for image_id in image_ids)
    if total_bytes > limits.REPEATED_IMAGE_BYTES and len(image_ids) > len(images):
        max_size = f"{limits.REPEATED_IMAGE_BYTES >> 20} MiB"
        detail = f"With its repeats the page's images are over {max_size}; each is kept once."
        page.add_problem(Stage.IMAGE, InputError(Code.LIMIT, detail))
        return
    new_ids = [compute_hash(image_id, page.number, index) for index, image_id in enumerate(image_ids)]
    new = [images[old_id]._replace(image_id=new_id) for old_id, new_id in zip(image_ids, new_ids, strict=True)]
    page.images = page.images._replace(image_ids=new_ids, new=new)
