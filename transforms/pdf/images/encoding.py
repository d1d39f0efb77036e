"""Encode an image XObject as a file that matches its appearance on the page."""

import io
from typing import Literal

import numpy as np
import pikepdf
from pikepdf import Object, Stream
from PIL import Image

from schemas import limits
from schemas.codes import Code, InputError
from schemas.document import EncodedImage
from transforms.pdf import objects, streams
from transforms.pdf.images import jpeg, renderer
from transforms.pdf.images.colours import ColourModel, ColourResolver
from transforms.pdf.images.raster import Bytes, Layout, Raster

Mirror = Literal["", "horizontal", "vertical"]

_RENDERER_FILTERS = (b"/CCITTFaxDecode", b"/CCF", b"/JBIG2Decode")
_MAX_PNG_FILTER = 4


class ImageEncoder:
    """Encodes one image. Afterwards `is_complete` is False if part of its data was missing or corrupt."""

    def __init__(self, pdf: pikepdf.Pdf, colours: ColourResolver, keep_original: bool) -> None:
        self._pdf, self._colours, self._keep_original = pdf, colours, keep_original
        self.is_complete = True

    def encode_image(self, image: Object, fill_colour: bytes, mirror: Mirror) -> EncodedImage:
        """Encode `image`. `fill_colour` is the RGB colour of a stencil, and empty for any other image."""
        mask = image.get("/SMask") if "/SMask" in image else image.get("/Mask")
        matte = objects.get_numbers(mask, "/Matte") if isinstance(mask, Stream) else []
        is_blended = any(matte) or (matte and not _is_additive(image)) or image.get_int("/SMaskInData", 0) > 0
        if fill_colour:
            raster = self._paint_stencil(image, fill_colour)
        elif is_blended or isinstance(mask, pikepdf.Array):
            self._read_samples(image, as_file=False)
            raster = renderer.render_image(image, *_get_size(image))
        else:
            alpha = self._read_alpha(mask) if isinstance(mask, Stream) else None
            as_file = alpha is None and not mirror
            samples = self._read_samples(image, as_file) or renderer.decode_image(image).pack_bits()
            if isinstance(samples, EncodedImage):
                return samples
            raster = samples if alpha is None else samples.add_alpha(alpha)
            if matte and alpha is not None:
                raster = raster.remove_black_matte()
        if mirror:
            raster = raster.mirror_pixels(horizontally=mirror == "horizontal")
        is_photograph = not jpeg.FORMATS.keys().isdisjoint(streams.list_filters(image))
        return EncodedImage(raster.encode_png(is_photograph), "png", raster.layout.width, raster.layout.height)

    def _read_raster(self, image: Object) -> Raster:
        samples = self._read_samples(image, as_file=False)
        return samples if isinstance(samples, Raster) else renderer.decode_image(image)

    def _read_alpha(self, mask: Stream) -> Bytes | None:
        """Return the alpha levels of `mask`, or None if it is damaged or, as is common, fully opaque."""
        is_stencil = mask.get_bool("/ImageMask", False)
        try:
            alpha = self._read_stencil(mask).get_levels() if is_stencil else self._read_raster(mask).get_levels()
        except InputError as error:
            if error.code != Code.IMAGE_DAMAGED:
                raise
            self.is_complete = False
            return None
        return None if alpha.min() == 255 else alpha

    def _read_stencil(self, stencil: Object) -> Raster:
        """Return a raster that is white where `stencil` is painted."""
        samples = self._read_samples(stencil, as_file=False)
        if not isinstance(samples, Raster):
            return renderer.decode_image(stencil)
        paints_ones = objects.get_numbers(stencil, "/Decode")[:1] == [1]
        return samples if paints_ones else Raster(samples.layout, ~samples.rows)

    def _paint_stencil(self, image: Object, fill_colour: bytes) -> Raster:
        layout, rows = self._read_stencil(image).pack_bits()
        background = bytes(3) if min(fill_colour) > 200 else b"\xff" * 3  # Visible if alpha is ignored.
        return Raster(layout._replace(palette=background + fill_colour, opacity=b"\0"), rows)

    def _read_samples(self, image: Object, as_file: bool) -> EncodedImage | Raster | None:
        """Return `image` without its mask, as a file if `as_file` allows, or None if it needs the renderer."""
        width, height = _get_size(image)
        filters = streams.list_filters(image)
        last_filter = filters[-1] if filters else b""
        if last_filter in _RENDERER_FILTERS:
            return None
        if image.get_bool("/ImageMask", False):
            bits, model = 1, None if last_filter in jpeg.FORMATS else ColourModel(1)
        else:
            bits = image.get_int("/BitsPerComponent", 8)
            model = self._colours.resolve_model(image.get("/ColorSpace"), bits, objects.get_numbers(image, "/Decode"))
        if model is None:
            return self._decode_samples(image, filters, None, as_file)
        layout = Layout(width, height, model.channels, bits, model.palette)
        samples = self._decode_samples(image, filters, layout, as_file and model.profile is None)
        return model.apply_profile(samples) if isinstance(samples, Raster) else samples

    def _decode_samples(
        self, image: Object, filters: list[bytes], layout: Layout | None, as_file: bool
    ) -> EncodedImage | Raster | None:
        width, height = _get_size(image)
        last_filter = filters[-1] if filters else b""
        if last_filter in jpeg.FORMATS:
            return self._read_image_file(image, jpeg.FORMATS[last_filter], len(filters), layout, as_file)
        if layout is None:
            self._check_length(streams.decode_stream(image, 16 * width * height + 16), 1)
            return None
        if len(filters) == 1 and last_filter in streams.FLATE and (png := _wrap_as_png(image, layout)):
            return EncodedImage(png, "png", width, height) if as_file else _decode_png(png, layout)
        size = height * layout.row_bytes
        data = self._check_length(streams.decode_stream(image, size + 1), size)
        return Raster(layout, np.frombuffer(data.ljust(size, b"\xff"), np.uint8, size).reshape(height, -1))

    def _check_length(self, decoded: streams.DecodedStream, size: int) -> bytes:
        if not decoded.data or len(decoded.data) < size // 2:
            raise InputError(Code.IMAGE_DAMAGED, "Most of an image's data is missing or garbled.")
        self.is_complete &= decoded.is_complete and len(decoded.data) >= size
        return decoded.data

    def _read_image_file(
        self, image: Object, image_format: str, filter_count: int, layout: Layout | None, as_file: bool
    ) -> EncodedImage | Raster | None:
        data = jpeg.read_file_bytes(self._pdf, image, filter_count)
        pil_image = jpeg.open_image(data, image_format)
        if pil_image is None or pil_image.size != _get_size(image):
            return None
        if image_format == "JPEG2000" and jpeg.has_wrong_tile_part_count(data):
            return None
        if not jpeg.is_complete(data, pil_image):
            self.is_complete = False
            return None
        if "/ColorSpace" not in image and image_format == "JPEG2000" and pil_image.mode in ("L", "RGB"):
            layout = Layout(*pil_image.size, len(pil_image.mode))
        is_untransformed = streams.get_last_parameters(image).get_int("/ColorTransform", 1) == 0
        if layout is None or layout.bits != 8 or pil_image.mode != ("L" if layout.channels == 1 else "RGB"):
            return None
        if is_untransformed and layout.channels == 3:
            return None
        if as_file and self._keep_original and not layout.palette and not jpeg.has_exif_orientation(pil_image):
            return EncodedImage(data, image_format.lower(), *pil_image.size)
        try:
            return Raster(layout, Raster.from_image(pil_image).rows)
        except jpeg.DECODING_ERRORS:
            return None


def _get_size(image: Object) -> tuple[int, int]:
    width, height = image.get_int("/Width", 0, coerce=True), image.get_int("/Height", 0, coerce=True)
    if width <= 0 or height <= 0:
        raise InputError(Code.IMAGE_DAMAGED, "An image has no width or no height.")
    if width * height > limits.IMAGE_PIXELS:
        raise InputError(Code.LIMIT, f"An image has over {limits.IMAGE_PIXELS:,} pixels.")
    return width, height


def _is_additive(image: Object) -> bool:
    """Return True if samples of zero are black in `image`."""
    return objects.get_name(image.get("/ColorSpace")) in (b"/DeviceRGB", b"/DeviceGray") and "/Decode" not in image


def _wrap_as_png(image: Object, layout: Layout) -> bytes | None:
    """Wrap Flate data that has PNG row filters in PNG chunks, without compressing it again. Otherwise return None."""
    parameters = streams.get_last_parameters(image)
    if parameters.get_int("/Predictor", 1) < 10:
        return None
    shape = parameters.get_int("/Columns", 1), parameters.get_int("/Colors", 1)
    if shape != (layout.width, layout.channels) or parameters.get_int("/BitsPerComponent", 8) != layout.bits:
        return None
    raw, stride = image.read_raw_bytes(), layout.row_bytes + 1
    size = stride * layout.height
    rows = streams.inflate_strictly(raw, size + 1)
    if rows is None or len(rows) != size or max(rows[::stride]) > _MAX_PNG_FILTER:
        return None
    return layout.build_png(raw)


def _decode_png(png: bytes, layout: Layout) -> Raster:
    pil_image = Image.open(io.BytesIO(png), formats=["PNG"])
    data = (pil_image.convert("L") if pil_image.mode == "1" else pil_image).tobytes()
    return Raster(layout._replace(bits=8), np.frombuffer(data, np.uint8).reshape(layout.height, -1))
