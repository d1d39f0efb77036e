"""Generated inputs that differ from the corpus. Each function creates `directory`; `scale` 1 is the full size."""

import io
import random
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image

from benchmarks.inputs import (
    PageContent,
    create_image,
    generate_pdf,
    generate_text_pages,
    serialize_pdf,
    write_long_file,
    write_small_files,
)

_FILE_COUNT = 8


def _write_copies(directory: Path, content: bytes, count: int = _FILE_COUNT) -> None:
    directory.mkdir()
    for number in range(count):
        (directory / f"{number}.pdf").write_bytes(content + b"%% %d\n" % number)


def _generate_smooth_noise(seed: int, width: int, height: int, grain: int) -> Image.Image:
    """Return noise upscaled by `grain`, which compresses like a photograph."""
    noise = np.random.default_rng(seed).integers(0, 256, (height // grain, width // grain, 3), np.uint8)
    return Image.fromarray(noise).resize((width, height), Image.Resampling.BILINEAR)


def _encode_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def _add_jpeg_comment(jpeg: bytes, number: int) -> bytes:
    """Insert `number` as a comment segment, so that the image is not deduplicated."""
    return jpeg[:2] + b"\xff\xfe\x00\x06" + number.to_bytes(4) + jpeg[2:]


def write_theses(directory: Path, scale: float) -> None:
    """Each page has a photograph and a chart; every fourth chart is transparent."""
    pdf, photograph = pikepdf.new(), _encode_jpeg(_generate_smooth_noise(0, 1600, 1200, 16))
    alpha = zlib.compress(Image.radial_gradient("L").resize((900, 600)).tobytes())

    def generate_pages() -> Iterator[PageContent]:
        for number, (text, resources) in enumerate(generate_text_pages(pdf, round(200 * scale), 20)):
            bars = zlib.compress(
                _generate_smooth_noise(number, 18, 12, 1).resize((900, 600), Image.Resampling.NEAREST).tobytes(), 1
            )
            chart = create_image(pdf, bars, 900, 600, Name.DeviceRGB, Filter=Name.FlateDecode)
            if number % 4 == 0:
                chart.SMask = create_image(pdf, alpha, 900, 600, Name.DeviceGray, Filter=Name.FlateDecode)
            photo = create_image(
                pdf, _add_jpeg_comment(photograph, number), 1600, 1200, Name.DeviceRGB, Filter=Name.DCTDecode
            )
            resources["XObject"] = Dictionary(A=photo, B=chart)
            yield f"{text} q 280 0 0 210 72 290 cm /A Do Q q 300 0 0 200 72 60 cm /B Do Q", resources

    _write_copies(directory, serialize_pdf(pdf, generate_pages()))


def write_scan(directory: Path, scale: float) -> None:
    """One file of 500 MB: a JPEG at 300 dpi on each page, over invisible text."""
    pdf, jpeg = pikepdf.new(), _encode_jpeg(_generate_smooth_noise(0, 2480, 3508, 20))

    def generate_pages() -> Iterator[PageContent]:
        for number, (text, resources) in enumerate(generate_text_pages(pdf, round(500e6 * scale / len(jpeg)))):
            image = create_image(
                pdf, _add_jpeg_comment(jpeg, number), 2480, 3508, Name.DeviceRGB, Filter=Name.DCTDecode
            )
            yield f"q 595 0 0 842 0 0 cm /A Do Q 3 Tr {text}", resources | {"XObject": Dictionary(A=image)}

    _write_copies(directory, serialize_pdf(pdf, generate_pages()), 1)


def write_chinese_text(directory: Path, scale: float) -> None:
    """1,600 characters a page, in a font that is not embedded, each line in runs of four."""
    pdf, rng = pikepdf.new(), random.Random(0)
    font_entries: dict[str, Any] = {"Type": Name.Font, "BaseFont": Name("/STSong-Light")}
    system = Dictionary(Registry="Adobe", Ordering="GB1", Supplement=2)
    descriptor = Dictionary(
        Type=Name.FontDescriptor, FontName=font_entries["BaseFont"], Flags=6, Ascent=880, Descent=-120
    )
    cid_font = Dictionary(**font_entries, Subtype=Name.CIDFontType0, CIDSystemInfo=system, FontDescriptor=descriptor)
    font = Dictionary(**font_entries, Subtype=Name.Type0, Encoding=Name("/UniGB-UCS2-H"), DescendantFonts=[cid_font])
    fonts = Dictionary(F=pdf.make_indirect(font))
    common = [bytes((row, cell)).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)]

    def generate_line() -> str:
        return " ".join(f"<{''.join(rng.choices(common, k=4)).encode('utf-16-be').hex()}> Tj" for _ in range(10))

    texts = (" T* ".join(generate_line() for _ in range(40)) for _ in range(round(500 * scale)))
    _write_copies(
        directory, serialize_pdf(pdf, ((f"BT /F 11 Tf 17 TL 72 780 Td {text} ET", {"Font": fonts}) for text in texts))
    )


def write_drawings(directory: Path, scale: float) -> None:
    """40,000 stroked paths a page, a few lines of text and a logo."""
    pdf, rng = pikepdf.new(), random.Random(0)
    logo = Dictionary(A=create_image(pdf, rng.randbytes(64 * 64), 64, 64, Name.DeviceGray))

    def generate_point() -> str:
        return f"{rng.uniform(0, 595):.2f} {rng.uniform(0, 700):.2f}"

    paths = "\n".join(f"{generate_point()} m {generate_point()} l {generate_point()} l S" for _ in range(40_000))
    pages = generate_text_pages(pdf, round(25 * scale), 5)
    contents = ((f"{text} {paths} 64 0 0 64 9 9 cm /A Do", resources | {"XObject": logo}) for text, resources in pages)
    _write_copies(directory, serialize_pdf(pdf, contents))


def write_large_zip(directory: Path, scale: float) -> None:
    """3,000 files of ten pages."""
    directory.mkdir()
    content = generate_pdf(10)
    with zipfile.ZipFile(directory / "all.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(round(3000 * scale)):
            archive.writestr(f"{number}.pdf", content + b"%% %d\n" % number)


SHAPES: dict[str, Callable[[Path, float], object]] = {
    "one-small-file": lambda directory, _: write_long_file(directory, 5),
    "theses": write_theses,
    "scan": write_scan,
    "one-page-files": lambda directory, scale: write_small_files(directory, round(100_000 * scale)),
    "long-file": lambda directory, scale: write_long_file(directory, round(20_000 * scale)),
    "chinese": write_chinese_text,
    "drawings": write_drawings,
    "zip": write_large_zip,
}
