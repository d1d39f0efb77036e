"""Extraction of the text and metadata of one web page."""

from typing import NamedTuple

from schemas import limits
from schemas.codes import Code, InputError
from schemas.html import HtmlOptions
from transforms.html.article import select_article_blocks
from transforms.html.boilerpipe import chain
from transforms.html.boilerpipe.blocks import BlockParser
from transforms.html.encoding import decode_html
from transforms.html.metadata import PageMetadata, extract_metadata
from transforms.html.parsing import parse_html
from transforms.html.visible_text import VisibleTextParser


class WebPage(NamedTuple):
    """`engine` is `html-main`, `html-all` or `boilerpipe`. `truncation` is the reason why `text` is incomplete."""

    text: str
    engine: str
    metadata: PageMetadata
    truncation: InputError | None
    encoding: str | None


def read_page(content: str | bytes, options: HtmlOptions, declared_encoding: str | None = None) -> WebPage:
    prefix = content[: limits.HTML_BYTES]
    if isinstance(prefix, bytes):
        encoding, html = decode_html(prefix, options.default_encoding, declared_encoding)
    else:
        encoding, html = None, prefix.removeprefix("\ufeff")
    uses_boilerpipe = options.html == "main" and options.boilerpipe_filters
    listener = (
        BlockParser(options.max_parser_blocks) if uses_boilerpipe else VisibleTextParser(options.max_parser_blocks)
    )
    truncation = parse_html(html, listener)
    if not truncation and len(content) > limits.HTML_BYTES:
        truncation = InputError(Code.LIMIT, f"Only the first {limits.HTML_BYTES >> 20} MiB of the page were read.")
    metadata = extract_metadata(listener.metadata_entries)
    if isinstance(listener, BlockParser):
        return WebPage(_apply_boilerpipe(listener, options), "boilerpipe", metadata, truncation, encoding)
    headline = next((block.text for block in listener.blocks if block.container.tag == "h1"), None)
    metadata = metadata._replace(title=metadata.title or headline)
    article = select_article_blocks(listener.blocks, metadata.title or "") if options.html == "main" else []
    text = "\n".join(block.text for block in article or listener.list_visible_blocks())
    return WebPage(text, "html-main" if article else "html-all", metadata, truncation, encoding)


def _apply_boilerpipe(parser: BlockParser, options: HtmlOptions) -> str:
    title = next((text for name, text in parser.metadata_entries if name == "<title>"), "")
    chain.apply_filters(options.boilerpipe_filters, parser.blocks, " ".join(title.split()))
    return "\n".join(block.text for block in parser.blocks if block.is_content)
