"""Open the source file of a document in a worker process, after verifying that it has not changed."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from schemas.codes import Code, InputError, to_input_error
from schemas.geometry import CoordinateTransform
from schemas.monitoring import Step, StepMonitor
from schemas.sources import Source
from transforms.pdf import objects
from transforms.pdf.attachments.opening import AttachmentOpener
from transforms.pdf.image_conversion import ImageFile
from transforms.pdf.opening import OpenPdf
from transforms.pdf.rendering import PdfCanvas, get_page_frame, open_canvas
from transforms.sources import media
from transforms.sources.opening import read_fingerprint
from transforms.sources.passwords import read_passwords
from transforms.sources.walking import get_fetch_size
from transforms.workers.heartbeat import Heartbeat

Original = tuple[Source, str, Path | None]  # The source, its SHA-256, and the password file.

_opener = AttachmentOpener()


def run_on_original(
    heartbeat: Heartbeat, original: Original, operation: Callable[[OpenPdf, StepMonitor], Any]
) -> Iterator[tuple[Code | None, Any]]:
    """Yield (None, the result of `operation`), or (error code, message) if it fails."""
    monitor = heartbeat.create_monitor()
    try:
        with contextlib.closing(_open_original(*original, monitor)) as pdf:
            value = operation(pdf, monitor)
    except Exception as error:
        failure = to_input_error(error)
        yield failure.code, failure.detail
    else:
        yield None, value


@contextlib.contextmanager
def open_page(pdf: OpenPdf, number: int) -> Iterator[tuple[PdfCanvas, CoordinateTransform]]:
    with open_canvas(pdf.handle, number - 1) as canvas:
        user_unit = objects.get_user_unit(next(objects.iterate_pages(pdf.objects, number - 1)))
        yield canvas, get_page_frame(canvas.page, user_unit)


def _open_original(source: Source, sha256: str, password_file: Path | None, monitor: StepMonitor) -> OpenPdf:
    monitor.begin_step(Step.FETCH, size=get_fetch_size(source))
    try:
        fingerprint = read_fingerprint(source.path)
    except FileNotFoundError:
        raise InputError(Code.MISSING, "The source file no longer exists at its ingested path.") from None
    passwords = read_passwords(password_file) if password_file and password_file.is_file() else []
    changed_error = InputError(Code.CHANGED, "The file has changed since it was read. Ingest it again.")
    try:
        file: Any = _opener.open_source(source._replace(file_fingerprint=fingerprint), passwords, repair_first=False)
    except InputError as error:
        is_unchanged = fingerprint == source.file_fingerprint
        raise error if is_unchanged or error.code == Code.UNREADABLE else changed_error from None
    # The fingerprint also changes if the file is touched or copied, or its archive gains a member.
    if fingerprint != source.file_fingerprint and hashlib.file_digest(file, "sha256").hexdigest() != sha256:
        raise changed_error
    monitor.begin_step(Step.OPEN, size=source.size)
    file.seek(0)
    if not media.is_image(file.read(media.HEAD_BYTES)):
        return OpenPdf(file, passwords, repair_first=False)
    image_file = ImageFile(file)
    return image_file.convert_to_pdf(range(image_file.page_count))
