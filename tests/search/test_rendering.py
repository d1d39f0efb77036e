import contextlib
import io
import os

import numpy as np
import pikepdf
import pypdfium2
import pytest
from PIL import Image

from schemas.codes import Code, InputError
from schemas.search import Audience, Filters
from tests.pdf import builders
from tests.support.dumps import Database
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import FaultInjection
from transforms.search.library import Library
from transforms.search.rendering import NotAvailableError, Renderer, marks_of

CONTENT = builders.draw_text("black", y=200) + "1 0 0 rg " + builders.draw_text("needle", x=150, y=120, size=20)
PAGE_GEOMETRIES = [{}, {"Rotate": 90}, {"Rotate": 180, "UserUnit": 2}, {"Rotate": 270, "CropBox": [30, 50, 350, 280]}]
NO_PRINTING = pikepdf.Permissions(print_lowres=False, print_highres=False)
TRANSFORMED_PDF = builders.build_pdf(*(builders.page(CONTENT, **geometry) for geometry in PAGE_GEOMETRIES))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return tmp_path_factory.mktemp("rendering") / "in"


@pytest.fixture(scope="module")
def library(run_local_ingest, inputs):
    database = Database()
    database.add_file(database.add_item("stored"), "stored.pdf", TRANSFORMED_PDF)
    database.write_dump(inputs / "site")
    files = {f"{name}.pdf": make_pdf("needle", 3) for name in ("changed", "touched", "deleted")}
    files |= {"all.zip": make_zip({"zipped.pdf": TRANSFORMED_PDF}), "locked.pdf": make_pdf("needle", 2, password="key")}
    files["split.pdf"] = builders.build_page_pdf(builders.draw_lines("a needle in a hay-", "stack here"))
    with pikepdf.open(io.BytesIO(make_pdf("needle"))) as source_pdf:
        source_pdf.save(saved := io.BytesIO(), encryption=pikepdf.Encryption("owner", allow=NO_PRINTING))
    files["no-printing.pdf"] = saved.getvalue()
    write_files(inputs.parent, {"passwords": b"key"})
    run_local_ingest(write_files(inputs, files), inputs.parent / "out", password_file=inputs.parent / "passwords")
    return Library(inputs.parent / "out", Audience.PUBLIC)


@pytest.fixture(scope="module")
def renderer(library):
    with contextlib.closing(Renderer(library, 1)) as renderer:
        yield renderer


def find_marks(library, name, query="needle"):
    (hit,) = library.search("", Filters(files=(name,))).hits
    return hit.record.doc_id, marks_of(library.hits_in(hit.record.doc_id, query))


def assert_highlight_covers_red_word(image):
    red, green, blue = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
    text_pixels, highlight_pixels = (
        np.argwhere(mask) for mask in ((red > 200) & (green < 80), (green > 200) & (blue < 90))
    )
    margins = np.concatenate(
        [text_pixels.min(axis=0) - highlight_pixels.min(axis=0), highlight_pixels.max(axis=0) - text_pixels.max(axis=0)]
    )
    assert margins.min() >= -1 and margins.max() <= 0.4 * np.ptp(text_pixels, axis=0).max()


@pytest.mark.parametrize("name", ["zipped.pdf", "stored.pdf"])
def test_previews_and_annotations_highlight_the_word(library, renderer, tmp_path, name):
    doc_id, marks = find_marks(library, name)
    renderer.write_pdf(doc_id, tmp_path / "copy.pdf", marks)
    with pypdfium2.PdfDocument(tmp_path / "copy.pdf") as copy:
        for number in range(1, len(PAGE_GEOMETRIES) + 1):
            preview = Image.open(io.BytesIO(renderer.render_png(doc_id, number, 144, marks[number][0])))
            assert preview.width == 2 * library.page(doc_id, number).width_pt
            assert_highlight_covers_red_word(preview)
            assert_highlight_covers_red_word(copy[number - 1].render(scale=2).to_pil())


def test_a_two_line_match_is_one_highlight_with_two_quads(library, renderer, tmp_path):
    doc_id, marks = find_marks(library, "split.pdf", '"a haystack here"')
    renderer.write_pdf(doc_id, tmp_path / "copy.pdf", marks)
    with pikepdf.open(tmp_path / "copy.pdf") as copy:
        assert [(annotation.Subtype, len(annotation.QuadPoints)) for annotation in copy.pages[0].Annots] == [
            ("/Highlight", 16)
        ]


@pytest.mark.parametrize("pages", [None, [1]])
def test_a_copy_retains_the_source_permissions(library, renderer, tmp_path, pages):
    doc_id, marks = find_marks(library, "no-printing.pdf")
    renderer.write_pdf(doc_id, tmp_path / "copy.pdf", marks, pages)
    with pikepdf.open(tmp_path / "copy.pdf") as copy:
        assert (copy.allow, len(copy.pages[0].Annots)) == (NO_PRINTING, 1)


def test_a_page_selection_retains_the_password(library, tmp_path):
    library = Library(library.output.root, Audience.ASSUME_PUBLIC)
    doc_id, marks = find_marks(library, "locked.pdf")
    with contextlib.closing(Renderer(library, 1)) as renderer:
        renderer.write_pdf(doc_id, tmp_path / "copy.pdf", marks, [2])
    with pytest.raises(pikepdf.PasswordError):
        pikepdf.open(tmp_path / "copy.pdf")
    with pypdfium2.PdfDocument(tmp_path / "copy.pdf", "key") as copy:
        assert [page.get_textpage().get_text_range() for page in copy] == ["needle page 2"]
    with pytest.raises(NotAvailableError, match="1 to 2"):
        renderer.write_pdf(doc_id, tmp_path / "other.pdf", {}, [3])


def test_a_changed_or_missing_source_is_detected(library, renderer, inputs, tmp_path):
    write_files(inputs, {"changed.pdf": make_pdf("other", 3)})
    os.utime(inputs / "touched.pdf", (1, 1))
    (inputs / "deleted.pdf").unlink()
    assert renderer.render_png(find_marks(library, "touched.pdf")[0], 1, 10).startswith(b"\x89PNG")
    for name, code in (("changed.pdf", Code.CHANGED), ("deleted.pdf", Code.MISSING)):
        with pytest.raises(InputError) as raised:
            renderer.write_pdf(find_marks(library, name)[0], tmp_path / "copy.pdf", {})
        assert raised.value.code == code and not list(tmp_path.iterdir())


def test_a_worker_crash_fails_only_its_page(library, tmp_path, monkeypatch):
    monkeypatch.setattr(
        os, "environ", FaultInjection(tmp_path, {"at": "page", "pages": [1], "do": "crash"}).environment
    )
    doc_id, _ = find_marks(library, "zipped.pdf")
    with contextlib.closing(Renderer(library, 1)) as renderer:
        with pytest.raises(InputError, match="ended the worker"):
            renderer.render_png(doc_id, 1, 10)
        assert renderer.render_png(doc_id, 2, 10).startswith(b"\x89PNG")
