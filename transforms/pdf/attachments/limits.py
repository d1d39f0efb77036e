"""Limits on the attachments of one input file, at any nesting depth."""

from collections.abc import Callable

from schemas import limits
from schemas.codes import Code, InputError
from schemas.extras import Attachment
from schemas.sources import Source


class AttachmentLimits:
    """A document's remaining quota is divided among its attachments, so that workers need not coordinate."""

    def __init__(self, parent: Source) -> None:
        self._depth = len(parent.attachment_chain)
        self._remaining_files = limits.ATTACHMENTS
        self._remaining_bytes = max(limits.ATTACHMENT_FREE_BYTES, parent.size * limits.ATTACHMENT_EXPANSION)
        if parent.attachment_chain:
            quota = parent.attachment_chain[-1]
            self._remaining_files, self._remaining_bytes = quota.remaining_files, quota.remaining_bytes
        self._attachments: list[Attachment] = []

    def add_attachment(self, attachment: Attachment, measure_size: Callable[[int], int]) -> None:
        """Add `attachment`, or raise past a limit. `measure_size(max_size)` returns its size, capped at `max_size`."""
        if self._depth >= limits.ATTACHMENT_DEPTH:
            raise InputError(Code.LIMIT, f"Attachments are nested over {limits.ATTACHMENT_DEPTH} levels deep.")
        if not self._remaining_files:
            quota = f"its share of the {limits.ATTACHMENTS:,}" if self._depth else f"the {limits.ATTACHMENTS:,}"
            raise InputError(Code.LIMIT, f"The file has more attachments than {quota} allowed; the rest are left out.")
        if (size := measure_size(self._remaining_bytes + 1)) > self._remaining_bytes:
            detail = f"Attachments expand to over {limits.ATTACHMENT_EXPANSION} times the file's size"
            raise InputError(Code.LIMIT, f"{detail}; {attachment.name} and those after it are left out.")
        self._remaining_files, self._remaining_bytes = self._remaining_files - 1, self._remaining_bytes - size
        self._attachments.append(attachment._replace(size=size))

    def distribute_remainder(self) -> tuple[Attachment, ...]:
        total_size = max(sum(attachment.size for attachment in self._attachments), 1)
        return tuple(
            attachment._replace(
                remaining_files=self._remaining_files // len(self._attachments),
                remaining_bytes=self._remaining_bytes * attachment.size // total_size,
            )
            for attachment in self._attachments
        )
