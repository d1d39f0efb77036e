"""The inputs of the benchmarks."""

import io
import random
import string
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pikepdf
from pikepdf import Dictionary, Name

_PAGES_PER_IMAGE = 10
_IMAGE_SIDE = 64


def write_distinct_copies(corpus: Path, directory: Path, count: int) -> Path:
    """Write `count` copies of `corpus`. A trailing comment makes each unique, so that deduplication gains nothing."""
    for number in range(count):
        (directory / str(number)).mkdir(parents=True)
        for file in corpus.glob("*.pdf"):
            (directory / str(number) / file.name).write_bytes(file.read_bytes() + b"\n%% copy %d\n" % number)
    return directory


PageContent = tuple[str, dict[str, Any]]  # A page's content and its resources.


def serialize_pdf(pdf: pikepdf.Pdf, contents: Iterable[PageContent]) -> bytes:
    pages = []
    for content, resources in contents:
        page = Dictionary(Type=Name.Page, Parent=pdf.Root.Pages, MediaBox=[0, 0, 595, 842])
        page.Resources, page.Contents = Dictionary(**resources), pdf.make_stream(content.encode())
        pages.append(pdf.make_indirect(page))
    pdf.Root.Pages.Kids, pdf.Root.Pages.Count = pikepdf.Array(pages), len(pages)
    buffer = io.BytesIO()
    pdf.save(buffer)
    return buffer.getvalue()


def generate_text_pages(pdf: pikepdf.Pdf, page_count: int, line_count: int = 50) -> Iterator[PageContent]:
    """Yield `page_count` pages, each with `line_count` lines of ten random words."""
    rng = random.Random(page_count)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(5000)]
    fonts = pdf.make_indirect(Dictionary(F=Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)))
    for _ in range(page_count):
        lines = " ".join(f"({' '.join(rng.choices(words, k=10))}) '" for _ in range(line_count))
        yield f"BT /F 10 Tf 13 TL 72 780 Td {lines} ET", {"Font": fonts}


def create_image(
    pdf: pikepdf.Pdf, data: bytes, width: int, height: int, colour_space: Name, **entries: Any
) -> pikepdf.Stream:
    shape = {"Width": width, "Height": height, "BitsPerComponent": 8, "ColorSpace": colour_space}
    return pdf.make_stream(data, Subtype=Name.Image, **shape, **entries)


def generate_pdf(page_count: int) -> bytes:
    """Return a PDF with 500 random words per page and a distinct image on every tenth page."""
    pdf, rng = pikepdf.new(), random.Random(page_count)

    def generate_pages() -> Iterator[PageContent]:
        for number, (content, resources) in enumerate(generate_text_pages(pdf, page_count), 1):
            if number % _PAGES_PER_IMAGE == 0:
                image = create_image(pdf, rng.randbytes(_IMAGE_SIDE**2), _IMAGE_SIDE, _IMAGE_SIDE, Name.DeviceGray)
                content, resources["XObject"] = f"{content} 64 0 0 64 72 30 cm /Im Do", Dictionary(Im=image)
            yield content, resources

    return serialize_pdf(pdf, generate_pages())


def write_long_file(directory: Path, page_count: int) -> Path:
    directory.mkdir()
    (directory / "long.pdf").write_bytes(generate_pdf(page_count))
    return directory


def write_small_files(directory: Path, count: int) -> Path:
    one_page = generate_pdf(1)
    for number in range(count):
        (directory / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        (directory / str(number // 1000) / f"{number}.pdf").write_bytes(one_page + b"%% %d\n" % number)
    return directory
