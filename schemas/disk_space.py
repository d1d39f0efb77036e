"""Add the path to a disk-full error, since a failed `write` does not report one."""

import contextlib
import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator

from schemas.codes import RunError

_DISK_FULL = re.compile("|".join(os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
_CONTAINS_PATH = re.compile(r": '|^/|MiB free\)")


@contextlib.contextmanager
def annotate_disk_full_error(*directories: object) -> Iterator[None]:
    """`directories` are those written to besides TMPDIR. The error names the one with the least free space."""
    try:
        yield
    except (OSError, RunError) as error:
        if (cause := _DISK_FULL.search(message := str(error))) and not _CONTAINS_PATH.search(message):
            paths = [os.path.expanduser(str(directory)) for directory in directories]
            labels = {path: path for path in paths if os.path.isdir(path)}
            labels[tempfile.gettempdir()] = f"TMPDIR, {tempfile.gettempdir()}"
            free_bytes = {path: shutil.disk_usage(path).free for path in labels}
            # A quota or a limit on file size does not show in the free space.
            path = min(labels, key=lambda path: free_bytes[path] if cause[0] == os.strerror(errno.ENOSPC) else 0)
            detail = f"{cause[0]} in {labels[path]} ({free_bytes[path] >> 20:,} MiB free)"
            if isinstance(error, OSError) and error.errno:
                error.strerror = detail
            else:
                error.args = (message.replace(cause[0], detail),)
        raise
