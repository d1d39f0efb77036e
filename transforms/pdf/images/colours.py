"""Map image samples to RGB. PDFium renders a few sample colours, so no colour conversion is implemented here."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pikepdf
from pikepdf import Object, Stream
from PIL import ImageCms

from schemas.codes import InputError
from transforms.pdf import objects, streams
from transforms.pdf.images import renderer
from transforms.pdf.images.hashing import ObjectHasher
from transforms.pdf.images.placements import Fill
from transforms.pdf.images.raster import Bytes, Layout, Raster

_TOLERANCE = 8  # Out of 255. A smaller difference between stored and rendered colours is imperceptible.
_RGB_SAMPLES = np.array(list(itertools.product((0, 64, 128, 192, 255), repeat=3)), np.uint8)
_CHANNELS = {b"/DeviceGray": 1, b"/CalGray": 1, b"/Indexed": 1, b"/Separation": 1, b"/DeviceRGB": 3, b"/CalRGB": 3}
_MAX_CACHED_MODELS = 4096
_MAX_PROFILE_BYTES = 16 << 20


class ColourModel(NamedTuple):
    """Samples are greyscale or RGB values, indexes into `palette` if there is one, or inputs to the ICC `profile`."""

    channels: int
    palette: bytes = b""
    profile: ImageCms.ImageCmsTransform | None = None

    def apply_profile(self, raster: Raster) -> Raster:
        return raster if self.profile is None else Raster.from_image(self.profile.apply(raster.to_image()))


# Shared between documents, since the majority use the same few colour profiles.
_models: dict[bytes, ColourModel | None] = {}


class ColourResolver:
    def __init__(self, pdf: pikepdf.Pdf, hasher: ObjectHasher) -> None:
        self._pdf, self._hasher = pdf, hasher

    def resolve_model(self, space: object, bits: int, decode: list[float]) -> ColourModel | None:
        """Return the model of the colour space `space`, or None if only the renderer can convert its samples."""
        parts = objects.list_items(space)
        family = objects.get_name(parts[0]) if parts else b""
        is_profile = family == b"/ICCBased" and len(parts) > 1 and isinstance(parts[1], Stream)
        channels = parts[1].get_int("/N", 0) if is_profile else _CHANNELS.get(family, 0)
        if bits not in {1: (1, 2, 4, 8), 3: (8,)}.get(channels, ()):
            return None
        if not decode or decode == [0, (1 << bits) - 1 if family == b"/Indexed" else 1] * channels:
            decode = []
            if family.startswith(b"/Device"):
                return ColourModel(channels)
            base = self.resolve_model(parts[1], 8, []) if family == b"/Indexed" and len(parts) == 4 else None
            if base and base.channels == 3:
                palette = _build_pixel_column(_read_palette(parts[3]).ljust(768, b"\0")[: 3 << bits])
                return ColourModel(1, base.apply_profile(palette).rows.tobytes())
        key = self._hasher.hash_object(space) + repr((bits, decode)).encode()
        if key not in _models:
            if len(_models) > _MAX_CACHED_MODELS:
                _models.clear()
            _models[key] = self._infer_model(space, channels, bits, decode)
        return _models[key]

    def resolve_fill(self, fill: Fill) -> bytes:
        if objects.get_name(fill.space) in (b"/DeviceGray", b"/DeviceRGB") and len(fill.colour) in (1, 3):
            return (bytes(round(255 * min(max(level, 0), 1)) for level in fill.colour) * 3)[:3]
        if not fill.colour:
            return bytes(3)
        key = self._hasher.hash_object(fill.space) + repr(fill.colour).encode()
        if key not in _models:
            constant_decode = [level for level in fill.colour for _ in range(2)]
            rendered = self._render_samples(fill.space, bytes(len(fill.colour)), 1, 8, constant_decode)
            _models[key] = None if rendered is None else ColourModel(1, rendered.tobytes())
        return model.palette if (model := _models[key]) else bytes(3)

    def _infer_model(self, space: object, channels: int, bits: int, decode: list[float]) -> ColourModel | None:
        levels = np.arange(1 << bits)
        samples = _RGB_SAMPLES if channels == 3 else (levels << (8 - bits)).astype(np.uint8)
        if (rendered := self._render_samples(space, samples.tobytes(), len(samples), bits, decode)) is None:
            return None
        if channels == 3:
            column, models = _build_pixel_column(samples.tobytes()), _iterate_rgb_models(space)
            return next((model for model in models if _is_close(rendered, model.apply_profile(column).rows)), None)
        is_greyscale = _is_close(rendered, levels[:, None] * 255 // levels[-1])
        return ColourModel(1, b"" if is_greyscale else rendered.tobytes())

    def _render_samples(self, space: object, data: bytes, count: int, bits: int, decode: list[float]) -> Bytes | None:
        """Render `data` as a column of `count` pixels and return their RGB values, or None on failure."""
        column = Stream(self._pdf, data, Width=1, Height=count, BitsPerComponent=bits, ColorSpace=space)
        if decode:
            column.Decode = decode
        try:
            return renderer.decode_image(column).rows[:, :3] * np.ones(3, np.uint8)
        except InputError:
            return None


def _iterate_rgb_models(space: object) -> Iterator[ColourModel]:
    """Yield the candidate models of `space`. PDFium applies ICC profiles too, but rebuilds them for each image."""
    yield ColourModel(3)
    for part in objects.list_items(space)[1:2]:
        if isinstance(part, Stream):
            with contextlib.suppress(ImageCms.PyCMSError):
                profile = io.BytesIO(streams.decode_stream(part, _MAX_PROFILE_BYTES).data)
                transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "RGB", "RGB")
                yield ColourModel(3, profile=transform)


def _build_pixel_column(triples: bytes) -> Raster:
    return Raster(Layout(1, len(triples) // 3, 3), np.frombuffer(triples, np.uint8).reshape(-1, 3))


def _read_palette(value: object) -> bytes:
    if isinstance(value, Stream):
        return streams.decode_stream(value, 768).data
    return value.as_bytes(b"") if isinstance(value, Object) else b""


def _is_close(rendered: Bytes, stored: np.ndarray) -> bool:
    return bool(np.abs(rendered.astype(np.intp) - stored).max() <= _TOLERANCE)
