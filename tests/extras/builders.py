"""Build PDFs with extras in raw PDF syntax, so that they can contain cycles."""

import io
import zlib

import pikepdf

from tests.support.files import make_pdf


def format_stream(data: bytes | str, entries: str = "") -> bytes:
    data = data.encode() if isinstance(data, str) else data
    return f"<< /Length {len(data)} {entries} >>\nstream\n".encode() + data + b"\nendstream"


def build_raw_pdf(root: str = "", page: str = "", extra_objects: dict | None = None, second_page: str = "") -> bytes:
    """Return a PDF whose two 400 by 300 pages are objects 3 and 4. `extra_objects` are numbered from 10."""
    defaults = "/Type /Page /Parent 2 0 R /MediaBox [0 0 400 300] /Contents 5 0 R /Resources << /Font << /F 6 0 R >> >>"
    objects = {
        1: f"<< /Type /Catalog /Pages 2 0 R {root} >>",
        2: "<< /Type /Pages /Kids [3 0 R 4 0 R] /Count 2 >>",
        3: f"<< {defaults} {page} >>",
        4: f"<< {defaults} {second_page} >>",
        5: format_stream("BT /F 12 Tf 40 200 Td (Body) Tj ET"),
        6: "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    }
    return _append_section(b"%PDF-1.7\n", objects | (extra_objects or {}), "")


def append_update(original: bytes, text: str) -> bytes:
    """Append an incremental update to `original` that sets the text of both pages to `text`."""
    previous = int(original.split()[-2])
    return _append_section(original, {5: format_stream(f"BT /F 12 Tf 40 200 Td ({text}) Tj ET")}, f"/Prev {previous}")


def _append_section(prefix: bytes, objects: dict, trailer: str) -> bytes:
    data, table = bytearray(prefix), ["xref\n0 1\n0000000000 65535 f \n"]
    for number, body in objects.items():
        table.append(f"{number} 1\n{len(data):010} 00000 n \n")
        data += f"{number} 0 obj\n".encode() + (body.encode() if isinstance(body, str) else body) + b"\nendobj\n"
    ending = f"trailer\n<< /Size {max(objects) + 10} /Root 1 0 R {trailer} >>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + "".join([*table, ending]).encode()


def build_attachment_pdf(files, cover: bytes | None = None, **save_options) -> bytes:
    """Attach `files`, given as names and contents. A content may be (encoded data, Flate filter count)."""
    with pikepdf.open(io.BytesIO(cover or make_pdf("cover"))) as document:
        names = []
        for number, (name, content) in enumerate(files.items() if isinstance(files, dict) else files):
            data, layers = content if isinstance(content, tuple) else (zlib.compress(content), 1)
            file = document.make_stream(data, Filter=[pikepdf.Name.FlateDecode] * layers)
            names += f"{number:05}", pikepdf.Dictionary(UF=name, EF=pikepdf.Dictionary(F=file))
        document.Root.Names = pikepdf.Dictionary(EmbeddedFiles=pikepdf.Dictionary(Names=names))
        buffer = io.BytesIO()
        document.save(
            buffer, compress_streams=False, **save_options or {"stream_decode_level": pikepdf.StreamDecodeLevel.none}
        )
    return buffer.getvalue()


def build_xfa_pdf(template: str, data: str, prologue: str = "") -> bytes:
    packets = f"""{prologue}<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/">
        <template xmlns="http://www.xfa.org/schema/xfa-template/3.3/">
        <subform name="form">{template}</subform></template>
        <xfa:datasets xmlns:xfa="http://www.xfa.org/schema/xfa-data/1.0/"><xfa:data><form>{data}</form></xfa:data>
        </xfa:datasets></xdp:xdp>"""
    halves = {10: format_stream(packets[:200]), 11: format_stream(packets[200:])}
    return build_raw_pdf("/AcroForm << /Fields [] /XFA [(a) 10 0 R (b) 11 0 R] >>", extra_objects=halves)
