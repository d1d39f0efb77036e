"""Write sample PDFs to run the job on: python -m pipelines.sample DIRECTORY."""

import argparse
import io
from pathlib import Path

import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image

_PAGE_COUNTS = {"field-notes": 3, "quarry-ledger": 300}
_LINES = (
    "Slate was split by hand along its grain, then trimmed to size.",
    "Each wagon was weighed at the foot of the incline.",
    "Rain stopped work in the upper gallery for two days.",
)


def write_sample(directory: Path) -> None:
    """Write the sample PDFs that `directory` lacks, so that a second ingest finds them unchanged."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, page_count in _PAGE_COUNTS.items():
        if not (path := directory / f"{name}.pdf").exists():
            _build_document(name.replace("-", " ").capitalize(), page_count).save(path)


def _build_document(title: str, page_count: int) -> pikepdf.Pdf:
    pdf = pikepdf.new()
    pdf.docinfo[Name.Title] = title
    font = pdf.make_indirect(Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica))
    resources = pdf.make_indirect(Dictionary(Font=Dictionary(F=font), XObject=Dictionary(Photo=_build_image(pdf))))
    for number in range(1, page_count + 1):
        text = " ".join(f"({line}) '" for line in (f"{title}, page {number}", *_LINES))
        page = pdf.add_blank_page(page_size=(595, 842))
        page.Resources = resources
        page.Contents = pdf.make_stream(
            f"BT /F 12 Tf 18 TL 72 770 Td {text} ET 200 0 0 200 72 440 cm /Photo Do".encode()
        )
    return pdf


def _build_image(pdf: pikepdf.Pdf) -> pikepdf.Stream:
    image, jpeg = Image.radial_gradient("L"), io.BytesIO()
    image.save(jpeg, "JPEG")
    shape = {"Width": image.width, "Height": image.height, "BitsPerComponent": 8}
    return pdf.make_stream(
        jpeg.getvalue(), Subtype=Name.Image, ColorSpace=Name.DeviceGray, Filter=Name.DCTDecode, **shape
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    write_sample(parser.parse_args().directory)
