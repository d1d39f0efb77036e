"""Check whether embedded JPEG and JPEG 2000 data can be stored unchanged."""

import io
import re
import struct

import pikepdf
from pikepdf import Object
from PIL import Image, ImageFile, UnidentifiedImageError

from transforms.pdf import objects, streams

FORMATS = {b"/DCTDecode": "JPEG", b"/DCT": "JPEG", b"/JPXDecode": "JPEG2000"}
DECODING_ERRORS = (OSError, SyntaxError, ValueError, UnidentifiedImageError, Image.DecompressionBombError)

_END_MARKER = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_TILE_PART = b"\xff\x90\x00\x0a"
_ORIENTATION_TAG = 0x0112


def read_file_bytes(pdf: pikepdf.Pdf, image: Object, filter_count: int) -> bytes:
    """Return the image file in the stream `image`, after decoding all filters but the last."""
    raw = image.read_raw_bytes()
    if filter_count == 1:
        return raw
    wrapped = pikepdf.Stream(pdf, raw, Filter=objects.list_items(image.Filter)[:-1])
    if len(parameters := objects.list_items(image.get("/DecodeParms"))) == filter_count:
        wrapped.DecodeParms = parameters[:-1]
    return streams.decode_stream(wrapped, 1 << 31).data


def open_image(data: bytes, image_format: str) -> ImageFile.ImageFile | None:
    try:
        return Image.open(io.BytesIO(data), formats=[image_format])
    except DECODING_ERRORS:
        return None


def has_exif_orientation(image: Image.Image) -> bool:
    """Return True if `image` has an EXIF orientation, which image libraries apply and PDF viewers ignore."""
    return ("exif" in image.info or "xmp" in image.info) and image.getexif().get(_ORIENTATION_TAG, 1) != 1


def has_wrong_tile_part_count(data: bytes) -> bool:
    """Some Adobe products write one more JPEG 2000 tile-part than they declare. Pillow rejects that."""
    offset = data.find(_TILE_PART)
    while offset >= 0 and data.startswith(_TILE_PART, offset) and offset + 12 <= len(data):
        length, number, count = struct.unpack_from(">I2B", data, offset + 6)
        if 0 < count <= number:
            return True
        offset += length or len(data)
    return False


def is_complete(data: bytes, image: ImageFile.ImageFile) -> bool:
    """Return True if `data` is not truncated. It is decoded only if no end marker follows the compressed data."""
    if image.format == "JPEG2000":
        if data.rstrip(b"\r\n\0 ").endswith(_END_MARKER):
            return True
    elif image.fp and (marker := _MARKER.search(data, image.fp.tell())) and marker.group() == _END_MARKER:
        return True
    try:
        with Image.open(io.BytesIO(data)) as preview:
            preview.draft(None, (1, 1))
            preview.load()
    except DECODING_ERRORS:
        return False
    return True
