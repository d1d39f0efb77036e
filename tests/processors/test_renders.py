import io

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from schemas.extraction import ExtractionOptions
from tests.ocr.scans import encode_image
from tests.pdf.builders import build_page_pdf, draw_text
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.languages import skip_without_english
from tests.support.running import FaultInjection
from tests.support.tables import assert_consistent, read_rows, read_rows_by_file, read_statuses

PAGE_ENTRIES = {
    "plain.pdf": {},
    "unit.pdf": {"UserUnit": 2.5},
    "offset.pdf": {"MediaBox": [-50, 100, 300, 280]},
    **{f"turned-{angle}.pdf": {"Rotate": angle, "CropBox": [30, 120, 350, 280]} for angle in (0, 90, 180, 270)},
}


def open_render(render):
    image = Image.open(io.BytesIO(render["image"]["bytes"]))
    assert (image.mode, image.size) == ("RGB", (render["width_px"], render["height_px"]))
    return image


@pytest.mark.parametrize("engine", ["pdfium", "pdfminer"])
def test_rendered_word_fills_its_box(run_ingest, input_directory, output_directory, engine):
    files = {
        name: build_page_pdf("1 0 0 rg " + draw_text("Hog", 60, 200, 30), **entries)
        for name, entries in PAGE_ENTRIES.items()
    }
    run_ingest(write_files(input_directory, files), output_directory, page_renders=144, engine=engine)
    pages, renders = read_rows_by_file(output_directory, "pages"), read_rows_by_file(output_directory, "renders")
    for name in PAGE_ENTRIES:
        (page,), (render,) = pages[name], renders[name]
        assert (render["width_px"], render["height_px"]) == (2 * page["width_pt"], 2 * page["height_pt"])
        ys, xs = np.nonzero((np.asarray(open_render(render)) == (255, 0, 0)).all(axis=2))
        rendered_box = np.array([xs.min(), ys.min(), xs.max(), ys.max()]) / 2
        box = [page["words"][0][side] for side in ("x0", "top", "x1", "bottom")]
        assert rendered_box == pytest.approx(box, abs=8 * PAGE_ENTRIES[name].get("UserUnit", 1)), name


def test_render_size_is_limited_and_plain_text_has_no_render(run_ingest, input_directory, output_directory):
    files = {
        "poster.pdf": build_page_pdf(UserUnit=500),
        "strip.pdf": build_page_pdf(MediaBox=[0, 0, 14400, 3]),
        "a.txt": b"Slate",
    }
    run_ingest(write_files(input_directory, files), output_directory, page_renders=300)
    renders = {row["filename"]: row for row in read_rows(output_directory, "renders")}
    assert renders.keys() == {"poster.pdf", "strip.pdf"}
    poster = renders["poster.pdf"]
    assert poster["width_px"] * poster["height_px"] == pytest.approx(40e6, rel=1e-3)
    assert poster["ppi"] == pytest.approx(72 * poster["width_px"] / 200_000, rel=1e-3)
    assert open_render(renders["strip.pdf"]).width == 32_000


def test_image_file_is_rendered_upright(run_ingest, input_directory, output_directory):
    skip_without_english()
    image, exif = Image.new("RGB", (200, 100), "white"), Image.Exif()
    image.paste("blue", (0, 0, 50, 100))
    exif[0x0112] = 6
    run_ingest(
        write_files(input_directory, {"a.png": encode_image(image, "PNG", exif=exif)}),
        output_directory,
        ocr="auto",
        page_renders=72,
    )
    rendered = open_render(*read_rows(output_directory, "renders"))
    assert (rendered.size, rendered.getpixel((50, 10)), rendered.getpixel((50, 190))) == (
        (100, 200),
        (0, 0, 255),
        (255,) * 3,
    )


def test_option_is_persisted_overridden_and_disabled(run_ingest, input_directory, output_directory):
    def read_resolutions():
        return {row["filename"]: row["ppi"] for row in read_rows(output_directory, "renders")}

    run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    assert read_resolutions() == {}
    run_ingest(input_directory, output_directory, page_renders=20)
    assert (
        run_ingest(write_files(input_directory, {"b.pdf": make_pdf(), "c.pdf": make_pdf()}), output_directory).unchanged
        == 1
    )
    assert read_resolutions() == {"a.pdf": 20, "b.pdf": 20, "c.pdf": 20}
    run_ingest(
        input_directory,
        output_directory,
        overrides=[{"pattern": "a.*", "page_renders": 30}, {"pattern": "b.*", "page_renders": "off"}],
    )
    assert read_resolutions() == {"a.pdf": 30, "c.pdf": 20}
    run_ingest(input_directory, output_directory, page_renders="off")
    assert read_resolutions() == {"a.pdf": 30}


@pytest.mark.parametrize("ppi", [0, -1, 2401, "fine", True])
def test_invalid_resolution_is_rejected(ppi):
    with pytest.raises(ValidationError, match="page_renders"):
        ExtractionOptions(page_renders=ppi)


def test_newly_restricted_file_is_removed_from_renders_and_the_dataset_card(
    run_ingest, input_directory, output_directory
):
    def write_site(**access):
        database = Database(9)
        database.add_file(database.add_item("thesis"), "thesis.pdf", make_pdf("thesis"), **access)
        return database.write_dump(input_directory)

    run_ingest(write_site(), output_directory, page_renders=20)
    assert [(row["access"], bool(row["handle"])) for row in read_rows(output_directory, "renders")] == [
        ("public", True)
    ]
    assert "config_name: renders" in (output_directory / "README.md").read_text()
    run_ingest(write_site(readers=[]), output_directory)
    assert read_rows(output_directory, "renders") == []
    assert "config_name: renders" not in (output_directory / "README.md").read_text()


def test_worker_failure_affects_only_its_render(input_directory, output_directory):
    write_files(input_directory, {"a.pdf": make_pdf("a", 4)})
    injection = FaultInjection(
        input_directory.parent,
        *({"at": "render", "do": do, "pages": [n]} for do, n in (("crash", 2), ("raise_error", 3))),
    )
    assert injection.run_ingest(input_directory, output_directory, "--page-renders=20", "--workers=1").returncode == 0
    assert [row["page_number"] for row in read_rows(output_directory, "renders")] == [1, 4]
    assert [(row["status"], row["text"]) for row in read_rows(output_directory, "pages")] == [
        ("ok", f"a page {n}") for n in range(1, 5)
    ]
    assert [(row["page_number"], row["stage"]) for row in read_rows(output_directory, "errors")] == [
        (2, "render"),
        (3, "render"),
    ]
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "internal_error worker_crashed"}
    assert_consistent(output_directory)


@pytest.mark.parametrize(("crashing_pages", "rendered_pages"), [(range(1, 17), []), (range(1, 5), [*range(5, 17)])])
def test_rendering_is_abandoned_only_if_it_also_fails_on_later_pages(
    input_directory, output_directory, crashing_pages, rendered_pages
):
    write_files(input_directory, {"a.pdf": make_pdf("a", 16)})  # One page range, the scope of a circuit breaker.
    injection = FaultInjection(input_directory.parent, {"at": "render", "do": "crash", "pages": list(crashing_pages)})
    assert injection.run_ingest(input_directory, output_directory, "--page-renders=5", "--workers=1").returncode == 0
    assert [row["page_number"] for row in read_rows(output_directory, "renders")] == rendered_pages
    assert {row["status"] for row in read_rows(output_directory, "pages")} == {"ok"}
    assert len(injection.get_events("crash")) <= 10
