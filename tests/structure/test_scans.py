"""Pages that OCR reads."""

from tests.ocr.scans import build_scanned_page, render_content
from tests.pdf.builders import build_pdf, draw_text
from tests.structure.cases import GRID, PROSE, build_cells, build_paragraph
from tests.support.files import write_files
from tests.support.languages import skip_without_english
from tests.support.tables import read_rows_by_file

STONES = [
    ["Stone", "Colour", "Tonnes"],
    ["Slate", "Blue", "120"],
    ["Granite", "Pink", "850"],
    ["Marble", "White", "940"],
]


def test_ocr_text_has_structure_and_native_tables_are_retained(run_ingest, input_directory, output_directory):
    skip_without_english()
    scan = build_scanned_page(
        render_content(draw_text("Quarries", y=265, size=22) + build_paragraph(240) + build_cells(STONES), dpi=300)
    )
    mixed = build_scanned_page(render_content(build_paragraph(260), dpi=300), over=GRID + build_cells(STONES))
    write_files(input_directory, {"scan.pdf": build_pdf(scan), "mixed.pdf": build_pdf(mixed)})
    run_ingest(input_directory, output_directory, markdown=True, ocr="both")
    for name, source, head, found_by in ("scan", "ocr", "# Quarries\n\n", "layout"), ("mixed", "mixed", "", "rules"):
        (page,), (table,) = (read_rows_by_file(output_directory, kind)[f"{name}.pdf"] for kind in ("pages", "tables"))
        assert page["text_source"] == source
        assert page["markdown"].startswith(f"{head}{' '.join(PROSE)}\n\n| Stone | Colour | Tonnes |")
        assert [cell["text"] for cell in table["cells"]] == [words for row in STONES for words in row]
        assert table["found_by"] == found_by
