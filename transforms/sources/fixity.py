"""Validation of a file against the size and MD5 that DSpace recorded."""

from schemas.codes import Code, InputError


def find_size_error(size: int, recorded: int | None) -> InputError | None:
    if not size:
        return InputError(Code.EMPTY_FILE, "The file is empty.")
    if recorded and size != recorded:  # Old DSpace releases recorded 0 if the size overflowed the column.
        return InputError(Code.MISMATCH, f"The file has {size:,} bytes, but DSpace recorded {recorded:,}.")
    return None


def check_md5(md5: str, recorded: str) -> None:
    if recorded and md5 != recorded:
        raise InputError(Code.MISMATCH, f"The file's MD5 is {md5}, but DSpace recorded {recorded}.")
