"""Decoding of text files."""

from schemas.codes import Code, InputError


def decode_text(data: bytes, filename: str, default_encoding: str | None = None, errors: str = "strict") -> str:
    """Decodes by the byte order mark, or else as `default_encoding`, or else as UTF-8. Raises InputError."""
    from w3lib.encoding import read_bom, resolve_encoding

    bom_encoding, bom = read_bom(data)
    encoding = bom_encoding or resolve_encoding(default_encoding or "utf-8") or "utf-8"
    try:
        return data.removeprefix(bom or b"").decode(encoding, errors)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            Code.EXPORT_DAMAGED,
            f"{filename} is not in the encoding {encoding.upper()} (line {line_number}). Save it as UTF-8 "
            '("CSV UTF-8" in Excel), or declare its encoding, for example with --default-encoding windows-1250.',
        ) from error
