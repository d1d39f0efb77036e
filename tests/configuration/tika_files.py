"""PDFs that each demonstrate the effect of one Tika parameter."""

import io
import zlib

import pikepdf
import pypdfium2

from tests.pdf.builders import build_page_pdf, build_pdf, build_stream, draw_lines, draw_text, page

BODY = draw_text("An ordinary line of body text", y=280)


def build_spaced_words(gap: int, word: str = "nn") -> bytes:
    """Return `word` twice, `gap` thousandths of the font size apart, without a space glyph."""
    return build_page_pdf(f"{BODY} BT /Helvetica 12 Tf 40 250 Td [({word}) -{gap} ({word})] TJ ET")


def build_lone_space() -> bytes:
    return build_page_pdf(f"{BODY} BT /Helvetica 12 Tf 40 250 Td [(left) -900 (right)] TJ ( ) Tj (drawn) Tj ET")


def build_narrow_space() -> bytes:
    return build_page_pdf(f"{BODY} BT /Helvetica 12 Tf 40 250 Td [(to ) 270 (day)] TJ ET")


def build_two_blocks() -> bytes:
    return build_page_pdf(draw_lines("first line", "second line") + draw_lines("third line", "fourth line", y=210))


def build_two_columns() -> bytes:
    return build_page_pdf(
        draw_lines("left one", "left two", "left three") + draw_lines("right one", "right two", "right three", x=220)
    )


def build_overprinted_text() -> bytes:
    return build_page_pdf(f"{BODY} BT /Helvetica 12 Tf 40 250 Td [(H) 602 (H) 120 (O) 658 (O) 120 (W) 824 (W)] TJ ET")


def build_rotated_text() -> bytes:
    slope, level = "0.866 0.5 -0.5 0.866", draw_text("An ordinary line of body text", y=150)
    return build_page_pdf(
        draw_text("uphill words", 40, 200, axes=slope) + level + draw_text("climb on", 60, 30, axes=slope)
    )


def build_annotation() -> bytes:
    note = {"Type": "/Annot", "Subtype": "/Text", "Rect": [10, 10, 30, 30], "Contents": b"marginal remark"}
    return build_page_pdf(BODY, Annots=[note])


def build_form() -> bytes:
    return build_pdf(page(BODY), root={"AcroForm": {"Fields": [{"FT": "/Tx", "T": b"town", "V": b"Ouagadougou"}]}})


def build_xfa_form() -> bytes:
    xfa = """<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/">
    <template xmlns="http://www.xfa.org/schema/xfa-template/3.3/"><subform name="form"><field name="town"/></subform>
    </template><xfa:datasets xmlns:xfa="http://www.xfa.org/schema/xfa-data/1.0/"><xfa:data>
    <form><town>Ouagadougou</town></form></xfa:data></xfa:datasets></xdp:xdp>"""
    return build_pdf(page(BODY), root={"AcroForm": {"Fields": [], "XFA": build_stream(xfa)}})


def _rewrite_pdf(data: bytes, change=lambda pdf: None, **save_options) -> bytes:
    with pikepdf.open(io.BytesIO(data)) as pdf:
        change(pdf)
        pdf.save(saved := io.BytesIO(), **save_options)
    return saved.getvalue()


def build_bookmark() -> bytes:
    def add_bookmark(pdf):
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("Opening chapter", 0))

    return _rewrite_pdf(build_page_pdf(BODY), add_bookmark)


def build_script_action() -> bytes:
    return build_pdf(page(BODY), root={"OpenAction": {"S": "/JavaScript", "JS": b"app.alert('greetings')"}})


def build_named_font() -> bytes:
    descriptor = {"Type": "/FontDescriptor", "FontName": "/Quarrystone", "Flags": 32}
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Quarrystone", "FontDescriptor": descriptor}
    return build_page_pdf(f"{BODY} BT /Q 12 Tf 40 200 Td (a) Tj ET", {"Font": {"Q": font}})


def build_tagged_pdf() -> bytes:
    """Return a PDF whose heading is identified only by its structure tags."""

    def add_tags(pdf):
        root = pdf.Root.StructTreeRoot = pdf.make_indirect(pikepdf.Dictionary(Type=pikepdf.Name.StructTreeRoot))
        parts = [
            pdf.make_indirect(pikepdf.Dictionary(S=pikepdf.Name(kind), P=root, Pg=pdf.pages[0].obj, K=number))
            for number, kind in enumerate(("/H1", "/P"))
        ]
        root.K, root.ParentTree = parts, pikepdf.Dictionary(Nums=[0, parts])

    content = (
        f"/H1 <</MCID 0>> BDC {draw_text('Findings', y=285)} EMC /P <</MCID 1>> BDC {draw_text('Plain words')} EMC"
    )
    return _rewrite_pdf(build_pdf(page(content, StructParents=0), root={"MarkInfo": {"Marked": True}}), add_tags)


def _build_image(pixels: bytes, width: int, height: int, colours: str = "/DeviceGray"):
    shape = {"Width": width, "Height": height, "BitsPerComponent": 8, "ColorSpace": colours}
    return build_stream(zlib.compress(pixels), Subtype="/Image", Filter="/FlateDecode", **shape)


def build_repeated_image() -> bytes:
    resources, logo = {"XObject": {"Im": _build_image(bytes(range(64)), 8, 8)}}, "q 20 0 0 20 {} 20 cm /Im Do Q "
    return build_pdf(page(BODY + logo.format(20) + logo.format(60), resources), page(BODY + logo.format(20), resources))


def build_damaged_page() -> bytes:
    """Return three pages. The second has a corrupt content stream and an incomplete font."""
    content = [build_stream("BT /Lost 12 Tf (ab) Tj ET"), build_stream(b"not deflated", Filter="/FlateDecode")]
    broken = page(uses={"Font": {"Lost": {"Type": "/Font", "Subtype": "/Type0"}}}, Contents=content)
    return build_pdf(page(draw_text("before the damage")), broken, page(draw_text("after the damage")))


def build_copy_protected_pdf() -> bytes:
    """Copying is forbidden, except for accessibility."""
    allowed = pikepdf.Permissions(extract=False, accessibility=True)
    return _rewrite_pdf(build_page_pdf(BODY), encryption=pikepdf.Encryption(user="", owner="owner", allow=allowed))


def build_encrypted_payload() -> bytes:
    payload = {"Type": "/Filespec", "F": b"locked.bin", "AFRelationship": "/EncryptedPayload"}

    def attach_payload(pdf):
        spec = pdf.make_indirect(pdf.Root.AF[0])
        pdf.Root.AF, pdf.Root.Names = [spec], pikepdf.Dictionary(EmbeddedFiles={"/Names": ["locked.bin", spec]})

    spec = payload | {"EF": {"F": build_stream(bytes(range(64)))}, "EP": {"Subtype": "/MicrosoftIRMServices"}}
    return _rewrite_pdf(build_pdf(page(BODY), root={"Collection": {"View": "/H"}, "AF": [spec]}), attach_payload)


def build_revisions() -> bytes:
    """Return a PDF with two incremental updates, each of which replaces the text."""
    data = build_page_pdf(draw_text("first draft of the text"))
    with pikepdf.open(io.BytesIO(data)) as pdf:
        number, root, size = pdf.pages[0].Contents.objgen[0], pdf.Root.objgen[0], pdf.trailer.Size
    for words in ("second draft of the text", "final form of the text"):
        content, before = draw_text(words), int(data.rpartition(b"startxref")[2].split()[0])
        added = f"{number} 0 obj <</Length {len(content)}>> stream\n{content}\nendstream endobj\n"
        table = f"xref\n{number} 1\n{len(data):010} 00000 n \ntrailer <</Size {size}/Root {root} 0 R/Prev {before}>>"
        data += f"{added}{table}\nstartxref\n{len(data) + len(added)}\n%%EOF\n".encode()
    return data


def build_scan(words: str = "Scanned words here", over: str = "", colours: str = "", size: int = 400) -> bytes:
    """Return a page with an image of `words`, `size` points wide, and the content `over` on top of it."""
    source = pypdfium2.PdfDocument(build_page_pdf(colours + draw_text(words, 20, 20, 24), MediaBox=[0, 0, 400, 60]))
    image = source[0].render(3).to_pil().convert("RGB")
    source.close()
    resources = {"XObject": {"Im": _build_image(image.tobytes(), *image.size, "/DeviceRGB")}}
    return build_page_pdf(f"q {size} 0 0 {size * 0.15} 0 0 cm /Im Do Q {over}", resources, MediaBox=[0, 0, 400, 120])


def build_isoluminant_scan() -> bytes:
    """Return a scan whose text and background have the same luminance, so that it is blank in greyscale."""
    return build_scan(colours="1 0 1 rg 0 0 400 60 re f 0 0.7 0 rg ")
