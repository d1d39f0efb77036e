"""A worker task that converts an extracted image to an upright, downscaled PNG."""

import io
from collections.abc import Iterator

from PIL import Image

from schemas.monitoring import Step
from transforms.workers.heartbeat import Heartbeat


def scale_image(heartbeat: Heartbeat, data: bytes, rotation: int, pixels: int) -> Iterator[bytes]:
    """Yield a PNG whose longer side is at most `pixels`, or nothing if `data` cannot be decoded."""
    heartbeat.create_monitor().begin_step(Step.IMAGE)
    try:
        image: Image.Image = Image.open(io.BytesIO(data))
        image.draft("RGB", (pixels, pixels))
        if image.mode.startswith("I"):  # A direct conversion would clip 16-bit values to white.
            image = image.convert("I").point(lambda value: value / 256)
        opaque_mode = "L" if image.mode in ("1", "L", "I") else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else opaque_mode)
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return
    image.thumbnail((pixels, pixels))
    png = io.BytesIO()
    image.rotate(-rotation, expand=True).save(png, "PNG", compress_level=2, icc_profile=None)
    yield png.getvalue()
