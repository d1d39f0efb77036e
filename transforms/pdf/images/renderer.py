"""Decode one image with PDFium, for encodings and colour spaces that need a renderer."""

import io

import pikepdf
import pypdfium2
from pikepdf import Dictionary, Name, Object

from schemas.codes import Code, InputError
from transforms.pdf import objects
from transforms.pdf.images.raster import Raster

_IGNORED_KEYS = ("/OC", "/Metadata", "/Alternates")


def decode_image(image: Object) -> Raster:
    """Return the pixels of `image` in greyscale or RGB, without its mask."""
    with pypdfium2.PdfDocument(_build_image_pdf(image, 1, 1, excluded_keys=("/SMask", "/Mask"))) as document:
        return _read_pixels(document[0])


def render_image(image: Object, width: int, height: int) -> Raster:
    """Render `image` at `width` by `height`, with its mask as alpha."""
    with pypdfium2.PdfDocument(_build_image_pdf(image, width, height)) as document:
        page = document[0]
        bitmap = page.render(fill_color=(0, 0, 0, 0), no_smoothimage=True, rev_byteorder=True)
        if not bitmap.to_numpy()[..., 3].any():
            _read_pixels(page)  # Raises if the image is undecodable rather than fully transparent.
        return Raster.from_image(bitmap.to_pil())


def _read_pixels(page: pypdfium2.PdfPage) -> Raster:
    try:
        return Raster.from_image(next(page.get_objects()).get_bitmap().to_pil())
    except (pypdfium2.PdfiumError, StopIteration) as error:
        raise InputError(Code.IMAGE_DAMAGED, "An image cannot be decoded.") from error


def _build_image_pdf(image: Object, width: int, height: int, excluded_keys: tuple[str, ...] = ()) -> bytes:
    with pikepdf.new() as pdf:
        copy = pdf.copy_foreign(image)
        for key in (*excluded_keys, *_IGNORED_KEYS):
            if key in copy:
                del copy[key]
        copy.Subtype = Name.Image
        page = Dictionary(
            Type=Name.Page,
            MediaBox=[0, 0, width, height],
            Resources=Dictionary(XObject=Dictionary(Im=copy)),
            Contents=pdf.make_stream(f"{width} 0 0 {height} 0 0 cm /Im Do".encode()),
        )
        pdf.pages.append(pikepdf.Page(page))
        buffer = io.BytesIO()
        objects.save_verbatim(pdf, buffer)
    return buffer.getvalue()
