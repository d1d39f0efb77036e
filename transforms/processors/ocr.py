"""OCR of pages and of extracted images. Tesseract is imported only by the task that runs it."""

from typing import TYPE_CHECKING

from schemas.codes import Stage, to_input_error
from schemas.document import Page
from schemas.monitoring import Step
from schemas.protocols import Context, GraphicsGetter

if TYPE_CHECKING:
    from transforms.ocr.engine import Engine


class _OcrProcessor:
    stage, is_deferred = Stage.OCR, True

    def __init__(self, context: Context) -> None:
        self._context = context

    def _get_engine(self) -> Engine:
        from transforms.ocr.engine import get_engine

        assert self._context.language_data
        return get_engine(self._context.language_data, self._context.options.ocr_languages)


class PageOcr(_OcrProcessor):
    def should_process(self, page: Page) -> bool:
        return page.ocr_reason is not None

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None:
        from transforms.ocr.pages import recognize_page

        graphics = get_graphics(page)
        assert graphics
        self._context.monitor.begin_step(Step.OCR, page.number - 1)
        with graphics.open_canvas() as canvas:
            recognize_page(self._get_engine(), page, canvas, self._context.options)


class ImageOcr(_OcrProcessor):
    def should_process(self, page: Page) -> bool:
        return bool(page.images.new)

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None:
        from transforms.ocr.pages import recognize_image

        for index, new_image in enumerate(page.images.new):
            try:
                self._context.monitor.begin_step(Step.IMAGE_OCR, index)
                text = recognize_image(self._get_engine(), new_image.image.data, self._context.options)
                page.images.new[index] = new_image._replace(ocr_text=text)
            except Exception as error:
                page.add_problem(self.stage, to_input_error(error))
