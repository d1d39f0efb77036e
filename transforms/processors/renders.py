"""An image of each page, for the `renders` table."""

from typing import NamedTuple

from schemas.codes import PageStatus, Stage
from schemas.document import Page
from schemas.geometry import fit_render_size
from schemas.monitoring import Step
from schemas.protocols import Context, GraphicsGetter
from transforms.pdf.images.raster import Layout, Raster


class RenderRow(NamedTuple):
    image: tuple[bytes, str]
    width_px: int
    height_px: int
    ppi: float


class PageRenderer:
    stage, is_deferred = Stage.RENDER, False

    def __init__(self, context: Context) -> None:
        self._context = context

    def should_process(self, page: Page) -> bool:
        return page.status != PageStatus.FAILED and page.size_pt is not None and all(page.size_pt)

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None:
        graphics = get_graphics(page)
        assert graphics and page.size_pt and self._context.options.page_renders
        width, height, ppi = fit_render_size(*page.size_pt, self._context.options.page_renders)
        self._context.monitor.begin_step(Step.RENDER, page.number - 1)
        with graphics.open_canvas() as canvas:
            pixels = canvas.render_pixels(width, height, in_colour=True)
        png = Raster(Layout(width, height, 3), pixels.reshape(height, -1)).encode_png(bool(page.images.image_ids))
        filename = f"{self._context.source.doc_id}-{page.number}.png"
        page.rows["renders"] = [RenderRow((png, filename), width, height, ppi)]
