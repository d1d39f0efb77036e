"""Decoding of web pages and text files by the WHATWG rules. An invalid byte becomes U+FFFD."""

from w3lib.encoding import html_body_declared_encoding, html_encoding, html_to_unicode, http_content_type_encoding


def decode_html(content: bytes, default: str | None, declared: str | None = None) -> tuple[str, str]:
    """Return the encoding and the text. Precedence: byte order mark, `declared`, meta tag, `default`, autodetection.

    `declared` is an encoding name or a Content-Type header. An unknown name is ignored.
    """
    header = declared if declared and "/" in declared else f"text/html; charset={declared or ''}"
    label = http_content_type_encoding(header) or html_body_declared_encoding(content) or default
    return html_to_unicode(f"text/html; charset={label or ''}", content)


def decode_text(content: bytes, default: str | None) -> tuple[str, str]:
    """Like `decode_html`, but with `<` masked, since a meta tag in plain text is not a declaration."""
    return decode_html(content, None, default or html_encoding(None, content.replace(b"<", b" ")))
