"""Decode streams, and detect truncated or corrupt data."""

import zlib
from typing import NamedTuple

import pikepdf
from isal import isal_zlib
from pikepdf import Object

from transforms.pdf import objects

FLATE = (b"/FlateDecode", b"/Fl")
_MAX_EMPTY_LENGTH = 2  # Some producers include a line break in the /Length of an empty stream.


class DecodedStream(NamedTuple):
    data: bytes
    is_complete: bool


def list_filters(stream: Object) -> list[bytes]:
    return [objects.get_name(value) for value in objects.list_items(stream.get("/Filter"))]


def get_last_parameters(stream: Object) -> Object:
    parameters = objects.list_items(stream.get("/DecodeParms"))
    return parameters[-1] if parameters and isinstance(parameters[-1], pikepdf.Dictionary) else pikepdf.Dictionary()


def inflate_strictly(raw: bytes, max_bytes: int) -> bytes | None:
    """Return up to `max_bytes` of inflated data, or None if `raw` is corrupt or truncated before that."""
    try:
        inflater = isal_zlib.decompressobj()
        data = inflater.decompress(raw, max_bytes)
    except isal_zlib.error:  # type: ignore[misc]
        return None
    return data if inflater.eof or len(data) == max_bytes or not raw.strip() else None


def _inflate_leniently(raw: bytes, max_bytes: int) -> DecodedStream:
    """Inflate as much of `raw` as possible. A missing checksum is common, and does not count as damage."""
    inflater, data = zlib.decompressobj(wbits=-15), bytearray()
    try:
        for start in range(2, len(raw), 512):
            data += inflater.decompress(raw[start : start + 512])
            if len(data) >= max_bytes:
                return DecodedStream(bytes(data[:max_bytes]), True)
    except zlib.error:
        return DecodedStream(bytes(data), False)
    checksum = inflater.unused_data.rstrip(b"\r\n\0 ")[:4]
    is_checksum_valid = len(checksum) < 4 or int.from_bytes(checksum) == zlib.adler32(data)
    return DecodedStream(bytes(data), is_checksum_valid if inflater.eof else b"\0\0\xff\xff" in raw[-6:])


def decode_stream(stream: Object, max_bytes: int) -> DecodedStream:
    """Decode up to `max_bytes` of `stream`, which must have no image filter."""
    try:
        filters = list_filters(stream)
        raw = stream.read_raw_bytes()
        if not raw and stream.get_int("/Length", 0) > _MAX_EMPTY_LENGTH:  # qpdf found no `endstream`.
            return DecodedStream(b"", False)
        if not filters:
            return DecodedStream(raw[:max_bytes], True)
        if len(filters) == 1 and filters[0] in FLATE and get_last_parameters(stream).get_int("/Predictor", 1) == 1:
            data = inflate_strictly(raw, max_bytes)
            return _inflate_leniently(raw, max_bytes) if data is None else DecodedStream(data, True)
        return DecodedStream(stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)[:max_bytes], True)
    except objects.DAMAGE_ERRORS:
        return DecodedStream(b"", False)
