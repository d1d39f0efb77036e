"""Pixel rows and a PNG encoder, which with isal is many times as fast as Pillow's."""

import struct
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import Image

Bytes = NDArray[np.uint8]

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_UP_FILTER = 2


class Layout(NamedTuple):
    """`palette` has RGB triples, and `opacity` the alpha values of its first entries."""

    width: int
    height: int
    channels: int
    bits: int = 8
    palette: bytes = b""
    opacity: bytes = b""

    @property
    def row_bytes(self) -> int:
        return (self.width * self.channels * self.bits + 7) // 8

    def build_png(self, compressed_rows: bytes) -> bytes:
        colour_type = 3 if self.palette else _PNG_COLOUR_TYPES[self.channels]
        header = struct.pack(">IIBBBBB", self.width, self.height, self.bits, colour_type, 0, 0, 0)
        parts = [b"\x89PNG\r\n\x1a\n"]
        chunks = (b"IHDR", header), (b"PLTE", self.palette), (b"tRNS", self.opacity), (b"IDAT", compressed_rows)
        for kind, data in (*(chunk for chunk in chunks if chunk[1]), (b"IEND", b"")):
            parts += len(data).to_bytes(4), kind, data, isal_zlib.crc32(data, isal_zlib.crc32(kind)).to_bytes(4)
        return b"".join(parts)


class Raster(NamedTuple):
    layout: Layout
    rows: Bytes

    @classmethod
    def from_image(cls, image: Image.Image) -> Raster:
        if image.mode not in _MODES.values():
            image = image.convert("RGB")
        layout = Layout(image.width, image.height, len(image.mode))
        return cls(layout, np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, -1))

    def to_image(self) -> Image.Image:
        """Return the 8-bit samples as a Pillow image, without applying the palette."""
        return Image.frombytes(_MODES[self.layout.channels], self.layout[:2], np.ascontiguousarray(self.rows).data)

    def unpack_bits(self) -> Raster:
        """Return a raster with one byte for each sample."""
        layout = self.layout
        if layout.bits == 8:
            return self
        mode = "P" if layout.palette else "L"
        raw_mode = f"{mode};{layout.bits}".replace("L;1", "1")
        image = Image.frombytes(raw_mode[0], (layout.width, layout.height), self.rows.tobytes(), "raw", raw_mode)
        return Raster(layout._replace(bits=8), np.asarray(image.convert(mode)))

    def pack_bits(self) -> Raster:
        """Return a raster with one bit for each pixel if all are black or white, or else this one."""
        if self.layout[2:5] != (1, 8, b"") or (self.rows + np.uint8(1)).max() > 1:
            return self
        return Raster(self.layout._replace(bits=1), np.packbits(self.rows, axis=1))

    def mirror_pixels(self, horizontally: bool) -> Raster:
        if not horizontally:
            return Raster(self.layout, self.rows[::-1])
        layout, rows = self.unpack_bits()
        return Raster(layout, rows.reshape(layout.height, layout.width, -1)[:, ::-1].reshape(layout.height, -1))

    def resize_pixels(self, width: int, height: int) -> Raster:
        layout, rows = self.unpack_bits()
        if (width, height) == layout[:2]:
            return Raster(layout, rows)
        image = Raster(layout, rows).to_image()
        resampling = Image.Resampling.NEAREST if layout.palette else Image.Resampling.BILINEAR
        scaled = image.resize((width, height), resampling)
        return Raster(layout._replace(width=width, height=height), Raster.from_image(scaled).rows)

    def get_levels(self) -> Bytes:
        """Return the grey level of each pixel of a mask."""
        layout, rows = self.unpack_bits()
        if layout.palette:
            return np.frombuffer(layout.palette, np.uint8)[::3].take(rows, mode="clip")
        return np.ascontiguousarray(rows[:, :: layout.channels])

    def add_alpha(self, alpha: Bytes) -> Raster:
        """Return an RGBA raster, at the larger of this raster's size and that of `alpha`."""
        width, height = max(self.layout.width, alpha.shape[1]), max(self.layout.height, alpha.shape[0])
        layout, rows = self.resize_pixels(width, height)
        alpha = Raster(Layout(alpha.shape[1], alpha.shape[0], 1), alpha).resize_pixels(width, height).rows
        pixels = np.empty((height, width, 4), np.uint8)
        words = pixels.view("<u4")[..., 0]
        if layout.channels == 3:
            # Copying 32-bit words, whose fourth byte is overwritten below, is several times as fast as triples.
            rows = np.ascontiguousarray(rows)
            words[:, :-1] = np.ndarray((height, width - 1), "<u4", rows, strides=(3 * width, 3))
            pixels[:, -1, :3] = rows[:, -3:]
        else:
            colours = np.zeros((256, 4), np.uint8)
            palette = np.frombuffer(layout.palette, np.uint8).reshape(-1, 3)
            colours[: len(palette) or 256, :3] = palette if layout.palette else np.arange(256)[:, None]
            colours.view("<u4")[:, 0].take(rows, out=words, mode="wrap")
        pixels[..., 3] = alpha
        return Raster(Layout(width, height, 4), pixels.reshape(height, -1))

    def remove_black_matte(self) -> Raster:
        """Convert premultiplied RGBA to straight alpha."""
        return Raster.from_image(Image.frombytes("RGBA", self.layout[:2], self.rows.data, "raw", "RGBa"))

    def encode_png(self, is_photograph: bool = False) -> bytes:
        """Encode as PNG. If `is_photograph`, use the Up filter, which compresses photographs far better."""
        filtered = np.empty((self.layout.height, self.layout.row_bytes + 1), np.uint8)
        if is_photograph:
            filtered[:, 0] = _UP_FILTER
            filtered[0, 1:] = self.rows[0]
            np.subtract(self.rows[1:], self.rows[:-1], out=filtered[1:, 1:])
        else:
            filtered[:, 0] = 0
            filtered[:, 1:] = self.rows
        return self.layout.build_png(_deflate_data(filtered.reshape(-1).data))


def _deflate_data(data: memoryview) -> bytes:
    """Compress `data`. The first byte is flushed separately, or isal's output would vary between processes."""
    compressor = isal_zlib.compressobj(1)
    head = compressor.compress(data[:1]), compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join((*head, compressor.compress(data[1:]), compressor.flush()))
