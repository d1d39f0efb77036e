import codecs
import hashlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.tables import PAGES
from tests.ocr.scans import BODY, TEXT, TEXT_CONTENT, build_scanned_page, render_content
from tests.pdf.builders import build_pdf, draw_lines, draw_text, page
from tests.support.files import write_files
from tests.support.languages import skip_without_english
from tests.support.tables import read_rows_by_file
from transforms.signals import columns

NAMES = ("Arfon", "Bethesda", "Corris", "Dinorwig", "Elidir", "Ffestiniog")


def build_body_lines(number):
    return f"The quarry at {NAMES[number % 6]} was opened", f"by the men of {NAMES[(number + 1) % 6]} in the spring."


def build_book(header=None, footer=None, count=6, size=9):
    def build_page(number):
        top, bottom = (
            draw_text(words(number), y=y, size=size) if words else "" for words, y in ((header, 275), (footer, 15))
        )
        return page(top + draw_lines(*build_body_lines(number), y=200) + bottom)

    return build_pdf(*map(build_page, range(1, count + 1)))


def build_row(cells, y):
    return "".join(draw_text(str(cell), x, y, size=9) for cell, x in zip(cells, (40, 180, 320), strict=True))


def build_long_table(header=""):
    """Return a PDF with a table whose header row is repeated in the top margin of each page."""
    bodies = ("".join(build_row((NAMES[n], 1800 + n * k, n * n), 238 - 17 * k) for k in range(5)) for n in range(1, 4))
    return build_pdf(*(page(header + build_row(("Quarry", "Year", "Tons"), 258) + body) for body in bodies))


BOOKS = {
    "plain.pdf": (None, None),
    "numbered.pdf": (lambda _: "Slate Quarterly", lambda number: f"Page {number} of 6"),
    "facing.pdf": (lambda number: "A. Writer" if number % 2 else "On Slate", lambda number: f"- {number + 40} -"),
    "sections.pdf": (lambda number: f"{NAMES[number - 1]} {number + 10}", None),
    "roman.pdf": (None, lambda number: ("i", "ii", "iii", "iv", "v", "vi")[number - 1]),
}
FILES = {name: build_book(*margins) for name, margins in BOOKS.items()} | {
    "long.pdf": build_book(*BOOKS["numbered.pdf"], count=140),
    "slides.pdf": build_book(lambda _: "Results", size=24),
    "notes.pdf": build_book(footer=lambda number: f"See the ledger of {NAMES[number - 1]}, {7 * number}"),
    "copies.pdf": build_pdf(*[page(draw_lines(*BODY[:2], y=280) + draw_lines(*BODY[2:], y=30))] * 3),
    "table.pdf": build_pdf(*(page(draw_lines("Year Tons", f"{n} {n * n}", "x", "y", "z", y=280)) for n in (3, 8))),
    "long-table.pdf": build_long_table(),
    "headed-table.pdf": build_long_table(build_row(("Slate Quarterly", "Tables", "Spring"), 288)),
    "printout.txt": "\f".join("\n".join((f"Ledger, sheet {n}", "", *build_body_lines(n))) for n in (1, 2, 3)).encode(),
    "code.txt": b"{\none\n}\f{\ntwo\n}",
    "same.pdf": build_pdf(page(TEXT_CONTENT), page()),
    "same.txt": "\t \u00a0".join(BODY).encode(),
    "same.html": f"<!doctype html><p>{TEXT}</p>".encode(),
    "lost.txt": "ab\ufffd\ufffd \ue000cde".encode(),
    "twice.txt": "Сланец раскалывали вручную".encode().decode("latin-1").encode(),
    "shifted.txt": codecs.encode(TEXT, "rot13").translate(str.maketrans("aeiouy", "bcdfgh")).encode(),
}


@pytest.fixture(scope="module")
def sample_output(run_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("signals")
    run_ingest(write_files(directory / "inbox", FILES), directory / "out", html="all")
    return directory / "out"


@pytest.fixture(scope="module")
def pages(sample_output):
    return read_rows_by_file(sample_output, "pages")


def get_body(row):
    return row["text"][row["body_start"] : row["body_end"]]


@pytest.mark.parametrize("name", [*BOOKS, "long.pdf", "printout.txt"])
def test_running_lines_are_outside_the_body(pages, name):
    assert [get_body(row) for row in pages[name]] == [
        "\n".join(build_body_lines(number + 1)) for number in range(len(pages[name]))
    ]


@pytest.mark.parametrize("name", ["slides.pdf", "notes.pdf", "copies.pdf", "table.pdf", "long-table.pdf", "code.txt"])
def test_titles_notes_duplicates_and_table_headers_are_body(pages, name):
    assert [get_body(row) for row in pages[name]] == [row["text"] for row in pages[name]]


def test_running_header_is_excluded_but_the_table_header_is_not(pages):
    assert [get_body(row).split("\n")[0] for row in pages["headed-table.pdf"]] == ["Quarry Year Tons"] * 3


def get_signals(row):
    return row["language"], row["word_count"], row["garbled_share"], row["text_hash"]


EXPECTED_SIGNALS = "en", 31, 0, hashlib.sha256(" ".join(BODY).encode()).hexdigest()[:32]


def test_the_same_words_give_the_same_signals_in_any_format(pages):
    assert [get_signals(pages[f"same.{kind}"][0]) for kind in ("pdf", "txt", "html")] == [EXPECTED_SIGNALS] * 3
    assert get_signals(pages["same.pdf"][1]) == (None, 0, 0, None)


def test_signals_of_scans_use_the_ocr_text(run_ingest, input_directory, output_directory):
    skip_without_english()
    contents = [
        draw_text("Slate Quarterly", y=275, size=13) + draw_lines(*build_body_lines(number), y=200, size=16)
        for number in (1, 2)
    ]
    scans = {
        "a.pdf": build_pdf(build_scanned_page()),
        "b.pdf": build_pdf(*(build_scanned_page(render_content(leaf)) for leaf in contents)),
    }
    run_ingest(write_files(input_directory, scans), output_directory, ocr="auto")
    scanned_pages = read_rows_by_file(output_directory, "pages")
    assert get_signals(scanned_pages["a.pdf"][0]) == EXPECTED_SIGNALS
    assert [row["text"][: row["body_start"]] for row in scanned_pages["b.pdf"]] == ["Slate Quarterly\n"] * 2


def test_the_garbled_share(pages):
    assert pages["lost.txt"][0]["garbled_share"] == 3 / 8
    assert pages["twice.txt"][0]["garbled_share"] > 0.5
    assert pages["shifted.txt"][0]["garbled_share"] > 0.9


@pytest.mark.parametrize(("source", "share"), [("native", 0.5), ("ocr", 0)])
def test_unmapped_glyphs_count_unless_ocr_has_replaced_them(source, share):
    row = {"page_number": 1, "text": "ab cd", "text_source": source, "unmapped_glyphs": 2, "words": []}
    assert columns.add_signals(pa.RecordBatch.from_pylist([row], PAGES))["garbled_share"].to_pylist() == [share]


@pytest.mark.parametrize("length", [1, 3, 50])
def test_signals_are_independent_of_batch_size(sample_output, monkeypatch, length):
    monkeypatch.setattr(columns, "_MAX_BUFFER_BYTES", 1)
    table, batches = pq.read_table(sample_output / "pages"), []
    writer = columns.SignalWriter(lambda batch, _: batches.append(batch))
    for batch in table.to_batches(length):
        writer.add_batch(batch, 1)
    writer.close()
    assert pa.Table.from_batches(batches).to_pylist() == table.to_pylist()
    assert len(batches) > 3
