"""Build small PDFs from Python values. A str that starts with a slash is a name, and bytes are a PDF string."""

import io
from dataclasses import dataclass

import pikepdf

WIDTH, HEIGHT = 400, 300


@dataclass(eq=False)
class Stream:
    data: bytes
    entries: dict


def build_stream(data: bytes | str, **entries) -> Stream:
    """Return a stream that stores `data` verbatim. A stream that is used twice is one object in the file."""
    return Stream(data.encode("latin-1") if isinstance(data, str) else data, entries)


def build_standard_font(name: str, **entries) -> dict:
    return {"Type": "/Font", "Subtype": "/Type1", "BaseFont": f"/{name}", "Encoding": "/WinAnsiEncoding"} | entries


def build_resources(**kinds) -> dict:
    return kinds | {"Font": {"Helvetica": build_standard_font("Helvetica")} | kinds.get("Font", {})}


def page(content: bytes | str = "", uses: dict | None = None, **entries) -> dict:
    """Return a page dictionary with the resources `uses`. An entry of None omits its key."""
    defaults = {"Type": "/Page", "MediaBox": [0, 0, WIDTH, HEIGHT], "Contents": build_stream(content)}
    return defaults | {"Resources": build_resources(**uses or {})} | entries


def build_form(content: bytes | str, uses: dict | None = None, **entries) -> Stream:
    defaults = {"Subtype": "/Form", "BBox": [-1000, -1000, 1000, 1000], "Resources": build_resources(**uses or {})}
    return build_stream(content, **defaults | entries)


def draw_text(words: str, x: float = 40, y: float = 250, size: float = 12, axes: str = "1 0 0 1") -> str:
    return f"BT /Helvetica {size} Tf {axes} {x} {y} Tm <{words.encode('cp1252').hex()}> Tj ET\n"


def draw_lines(*rows: str, x: float = 40, y: float = 250, size: float = 12) -> str:
    return "".join(draw_text(row, x, y - 1.2 * size * number, size) for number, row in enumerate(rows))


def build_pdf(*pages: dict, tree: dict | None = None, root: dict | None = None, info: dict | None = None) -> bytes:
    """Return a PDF of `pages`. `tree` has entries of the page tree's root, which pages inherit."""
    with pikepdf.new() as pdf:
        converted: dict[Stream, pikepdf.Stream] = {}

        def convert_value(value):
            match value:
                case Stream():
                    if value not in converted:
                        converted[value] = pdf.make_stream(value.data)
                        for key, member in convert_value(value.entries).items():
                            converted[value][key] = member
                    return converted[value]
                case dict():
                    return pikepdf.Dictionary(
                        {f"/{key}": convert_value(v) for key, v in value.items() if v is not None}
                    )
                case list():
                    return pikepdf.Array(map(convert_value, value))
                case str() if value.startswith("/"):
                    return pikepdf.Name(value)
            return value

        kids = [pdf.make_indirect(convert_value(entries | {"Parent": pdf.Root.Pages})) for entries in pages]
        for parent, entries in (pdf.Root.Pages, {"Kids": kids, "Count": len(kids)} | (tree or {})), (pdf.Root, root):
            for key, member in convert_value(entries or {}).items():
                parent[key] = member
        if info:
            pdf.trailer.Info = pdf.make_indirect(convert_value(info))
        buffer = io.BytesIO()
        level = pikepdf.StreamDecodeLevel.none
        pdf.save(buffer, compress_streams=False, stream_decode_level=level, fix_metadata_version=False)
    return buffer.getvalue()


def build_page_pdf(content: bytes | str = "", uses: dict | None = None, **entries) -> bytes:
    return build_pdf(page(content, uses, **entries))
