"""The markdown option in a complete job: reruns, and failures in structure detection."""

from tests.structure.cases import GRID, STOCK, STOCK_MARKDOWN, build_cells, build_pdf
from tests.support.files import write_files
from tests.support.running import FaultInjection
from tests.support.tables import read_rows, read_rows_by_file

TABLE = build_pdf(GRID + build_cells(STOCK))


def test_markdown_is_disabled_by_default_and_can_be_toggled(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.pdf": TABLE})

    def ingest_and_read(**options):
        read = run_ingest(input_directory, output_directory, **options).read
        return (
            read,
            [page["markdown"] for page in read_rows(output_directory, "pages")],
            [(row["access"], row["page_number"]) for row in read_rows(output_directory, "tables")],
        )

    assert ingest_and_read() == (1, [None], [])
    assert ingest_and_read(markdown=True) == (1, [STOCK_MARKDOWN], [("unmanaged", 1)])
    assert ingest_and_read() == (0, [STOCK_MARKDOWN], [("unmanaged", 1)])
    assert ingest_and_read(markdown=False) == (1, [None], [])


def test_structure_failure_retains_the_page_text(input_directory, output_directory):
    codes = {"crash": "worker_crashed", "raise_error": "internal_error"}
    write_files(input_directory, {f"{name}.pdf": TABLE for name in [*codes, "valid"]})
    injection = FaultInjection(
        input_directory.parent, *({"at": "structure", "file": f"{fault}.pdf", "do": fault} for fault in codes)
    )
    assert injection.run_ingest(input_directory, output_directory, "--markdown", "--workers=1").returncode == 0
    pages, errors = read_rows_by_file(output_directory, "pages"), read_rows_by_file(output_directory, "errors")
    plain = pages["valid.pdf"][0]["text"]
    for fault, code in codes.items():
        (page,) = pages[f"{fault}.pdf"]
        assert (page["status"], page["engine"], page["text"], page["markdown"]) == ("ok", "pdfium", plain, plain)
        assert [(row["stage"], row["code"], row["page_number"]) for row in errors[f"{fault}.pdf"]] == [
            ("structure", code, 1)
        ]
    assert [row["filename"] for row in read_rows(output_directory, "tables")] == ["valid.pdf"]
