"""The blocks of each page, and the Markdown and tables that derive from them."""

from schemas.codes import PageStatus, Stage
from schemas.document import Page
from schemas.monitoring import Step
from schemas.protocols import Context, GraphicsGetter
from transforms.structure.page import build_structure, detect_blocks, wrap_in_paragraph


class LayoutDetector:
    stage, is_deferred = Stage.STRUCTURE, False

    def __init__(self, context: Context) -> None:
        self._monitor = context.monitor

    def should_process(self, page: Page) -> bool:
        return page.size_pt is not None or page.status != PageStatus.FAILED

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None:
        """If detection fails, the page's text remains as one paragraph."""
        page.blocks = wrap_in_paragraph(page.text)
        try:
            if page.size_pt:
                self._monitor.begin_step(Step.STRUCTURE, page.number - 1)
                graphics = None if page.text_source == "ocr" else get_graphics(page)
                typography = graphics.get_typography() if graphics else None
                page.blocks = detect_blocks(page.text, page.size_pt, typography)
        finally:
            page.markdown, page.rows["tables"] = build_structure(page.blocks)
