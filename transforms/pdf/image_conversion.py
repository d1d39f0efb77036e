"""Convert a JPEG, PNG or TIFF file to a PDF with one page for each image."""

import tempfile
import warnings
from typing import IO, Any

import numpy as np
import pikepdf
from isal import isal_zlib
from pikepdf import Dictionary, Name
from PIL import ExifTags, Image

from schemas import limits
from schemas.codes import Code, InputError
from transforms.pdf import objects
from transforms.pdf.opening import OpenPdf

_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError)
_DEFAULT_DPI = 72
_DPI_RANGE = 10, 10_000
# EXIF orientation: (whether the pixels are mirrored, the clockwise rotation that is applied afterwards).
_ORIENTATIONS = {
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 270),
    6: (False, 90),
    7: (True, 90),
    8: (False, 270),
}


class _TemporaryPdf(OpenPdf):
    def close(self) -> None:
        super().close()
        self.file.close()


class ImageFile:
    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        with warnings.catch_warnings(action="ignore"):
            try:
                self._file, self._image = file, Image.open(file, formats=("JPEG", "PNG", "TIFF"))
            except Image.DecompressionBombError as error:
                raise _create_size_error() from error
            except _DECODING_ERRORS as error:
                detail = "The image is damaged, or of a kind that cannot be read."
                raise InputError(Code.FILE_DAMAGED, detail) from error
            self.page_count = _count_pages(self._image)

    def convert_to_pdf(self, page_indexes: range) -> OpenPdf:
        """Return a PDF in which the pages outside `page_indexes` are empty."""
        with warnings.catch_warnings(action="ignore"), pikepdf.new() as pdf:
            for index in range(self.page_count):
                page = pdf.add_blank_page().obj
                if index in page_indexes:
                    try:
                        self._image.seek(index)
                        _embed_image(pdf, page, self._image, self._file)
                    except Image.DecompressionBombError as error:
                        raise _create_size_error() from error
                    except _DECODING_ERRORS:  # An undecodable content stream marks the page as failed.
                        page.Contents = pdf.make_stream(b"invalid", Filter=Name.FlateDecode)
            pdf_file: Any = tempfile.TemporaryFile()  # noqa: SIM115
            objects.save_verbatim(pdf, pdf_file)
        pdf_file.flush()
        return _TemporaryPdf(pdf_file, (), repair_first=False)


def flatten_image(image: Image.Image) -> Image.Image:
    """Convert `image` to 8-bit greyscale or RGB, composited on white."""
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image, np.float32)
        return Image.fromarray((levels * (255 / max(float(levels.max()), 1))).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _count_pages(image: Image.Image) -> int:
    """Count a TIFF's frames, including the first damaged one. Further JPEG or PNG frames are previews or animation."""
    count = 1
    while image.format == "TIFF":
        try:
            image.seek(count)
        except EOFError:
            break
        except _DECODING_ERRORS:
            return count + 1
        if (count := count + 1) > limits.PAGES:
            raise InputError(Code.LIMIT, f"The file has over {limits.PAGES:,} pages.")
    return count


def _embed_image(pdf: pikepdf.Pdf, page: pikepdf.Object, image: Image.Image, file: IO[bytes]) -> None:
    if image.width * image.height > limits.IMAGE_PIXELS:
        raise _create_size_error()
    image.load()  # Pillow applies a TIFF's orientation on loading.
    is_mirrored, rotation = _ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), (False, 0))
    dpi = [float(resolution) for resolution in image.info.get("dpi", (0, 0))]
    if not all(_DPI_RANGE[0] <= resolution <= _DPI_RANGE[1] for resolution in dpi):
        dpi = [_DEFAULT_DPI, _DEFAULT_DPI]
    width, height = (72 * pixels / resolution for pixels, resolution in zip(image.size, dpi, strict=True))
    if image.format in ("JPEG", "MPO") and image.mode in ("L", "RGB"):
        file.seek(0)
        data, filter_name = file.read(), Name.DCTDecode
    else:
        image = image if image.mode == "1" else flatten_image(image)
        data, filter_name = isal_zlib.compress(image.tobytes()), Name.FlateDecode
    xobject = pdf.make_stream(data, Subtype=Name.Image, Width=image.width, Height=image.height, Filter=filter_name)
    xobject.ColorSpace = Name.DeviceRGB if image.mode == "RGB" else Name.DeviceGray
    xobject.BitsPerComponent = 1 if image.mode == "1" else 8
    page.MediaBox, page.Rotate = [0, 0, width, height], rotation
    page.Resources = Dictionary(XObject=Dictionary(Picture=xobject))
    x_scale, left = (-width, width) if is_mirrored else (width, 0)
    page.Contents = pdf.make_stream(f"{x_scale:f} 0 0 {height:f} {left:f} 0 cm /Picture Do".encode())


def _create_size_error() -> InputError:
    return InputError(Code.LIMIT, f"The image has over {limits.IMAGE_PIXELS:,} pixels.")
