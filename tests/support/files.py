"""Generated inputs: PDFs whose page text contains the document name and page number, and archives."""

import errno
import io
import os
import random
import tarfile
import warnings
import zipfile

import pikepdf
from pikepdf import Dictionary, Name


def format_page_text(name, number):
    return f"{name} page {number}"


def make_pdf(name="doc", pages=1, *, texts=None, images=None, image_side=4, password=None):
    """`images` maps a page number to the seeds of its noise images. An empty string in `texts` gives a blank page."""
    document = pikepdf.new()
    font = document.make_indirect(Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica))
    image_streams = {}
    for number, text in enumerate(texts or [format_page_text(name, number + 1) for number in range(pages)], 1):
        page = document.add_blank_page(page_size=(600, 800))
        page.Resources = Dictionary(Font=Dictionary(F=font), XObject=Dictionary())
        lines = " ".join(f"<{line.encode().hex()}> '" for line in text.splitlines())
        content = f"BT /F 10 Tf 14 TL 20 760 Td {lines} ET"
        for index, seed in enumerate((images or {}).get(number, ())):
            if seed not in image_streams:
                image_streams[seed] = _make_noise_image(document, seed, image_side)
            page.Resources.XObject[f"/I{seed}"] = image_streams[seed]
            content += f" q 40 0 0 40 {20 + 50 * index} 20 cm /I{seed} Do Q"
        page.Contents = document.make_stream(content.encode())
    buffer = io.BytesIO()
    if password is None:
        document.save(buffer, deterministic_id=True, compress_streams=False)
    else:
        document.save(buffer, encryption=pikepdf.Encryption(user=password, owner="the owner's", R=4))
    return buffer.getvalue()


def _make_noise_image(document, seed, side):
    shape = {"Width": side, "Height": side, "BitsPerComponent": 8, "ColorSpace": Name.DeviceGray}
    return document.make_stream(random.Random(seed).randbytes(side * side), Subtype=Name.Image, **shape)


def _get_pairs(members):
    return members.items() if isinstance(members, dict) else members


def make_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in _get_pairs(members):
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, compression)
    return buffer.getvalue()


def make_tar(members, compression=""):
    """A member whose content is a (tar type, link target) tuple becomes a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in _get_pairs(members):
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                info.type, info.linkname = content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def deny_listing(monkeypatch, directory):
    """Make os.listdir raise PermissionError for `directory`. File permissions would not apply to root."""
    listdir = os.listdir

    def list_or_raise(path):
        if path == str(directory):
            raise PermissionError(errno.EACCES, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", list_or_raise)
