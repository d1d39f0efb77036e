import duckdb
import pyarrow.parquet as pq

from schemas.tables import FORMAT_VERSION, TABLES
from tests.support.files import format_page_text, make_pdf, write_files
from tests.support.running import WORKERS
from tests.support.tables import PUBLIC_TABLES, assert_consistent, read_rows, read_rows_by_file
from transforms.store.parquet import ROW_GROUP_BYTES


def test_no_page_is_repeated_or_dropped_at_a_range_boundary(run_ingest, input_directory, output_directory):
    lengths = {f"{pages}.pdf": pages for pages in (1, 127, 128, 129, 256, 257)}
    run_ingest(
        write_files(input_directory, {name: make_pdf(name, pages) for name, pages in lengths.items()}), output_directory
    )
    assert {
        name: [row["text"] for row in pages] for name, pages in read_rows_by_file(output_directory, "pages").items()
    } == {name: [format_page_text(name, number + 1) for number in range(pages)] for name, pages in lengths.items()}
    assert_consistent(output_directory)


def test_a_long_file_is_split_among_workers_and_its_images_are_numbered_consecutively(
    run_ingest, input_directory, output_directory
):
    images_by_page = {1: [1], 2: [2, 1], 300: [1, 3, 3], 301: [4], 999: [4, 2], 1000: [5]}
    record = run_ingest(
        write_files(input_directory, {"long.pdf": make_pdf(pages=1000, images=images_by_page)}), output_directory
    )
    assert len(record.pages_by_worker) == WORKERS
    assert sum(record.pages_by_worker.values()) == 1000
    images = read_rows(output_directory, "images")
    assert [(row["image_number"], row["page_number"]) for row in images] == list(enumerate([1, 2, 300, 301, 1000], 1))
    numbers = {row["image_id"]: row["image_number"] for row in images}
    actual = {
        row["page_number"]: [numbers[placement["image_id"]] for placement in row["images"]]
        for row in read_rows(output_directory, "pages")
    }
    assert {page: image_numbers for page, image_numbers in actual.items() if image_numbers} == images_by_page


def test_row_groups_of_images_are_bounded_in_bytes(run_ingest, input_directory, output_directory):
    run_ingest(
        write_files(
            input_directory, {"heavy.pdf": make_pdf(pages=20, images={n: [n] for n in range(1, 21)}, image_side=1100)}
        ),
        output_directory,
    )
    (file,) = (pq.read_metadata(path) for path in (output_directory / "images").iterdir())
    sizes = [file.row_group(index).total_byte_size for index in range(file.num_row_groups)]
    assert file.num_rows == 20
    assert max(sizes) < 1.05 * ROW_GROUP_BYTES < sum(sizes)


UNSUPPORTED_FILE = b"GIF89a" + bytes(32)


def test_plain_readers_load_every_table_whether_it_is_empty_or_full(run_ingest, input_directory, output_directory):
    steps = [
        ({"a": UNSUPPORTED_FILE}, [1, 0, 0, 0, 0]),
        ({"a": make_pdf(pages=2, images={1: [1]}), "b.pdf": b""}, [2, 2, 1, 0, 1]),
        ({"a": UNSUPPORTED_FILE, "b.pdf": UNSUPPORTED_FILE}, [2, 0, 0, 0, 0]),
    ]
    for files, counts in steps:
        run_ingest(write_files(input_directory, files), output_directory)
        for table, count in zip(PUBLIC_TABLES, counts, strict=True):
            loaded = pq.read_table(output_directory / table)
            assert (loaded.schema, loaded.num_rows) == (TABLES[table].schema, count)
            assert loaded.schema.metadata[b"pagequarry.format"] == b"%d" % FORMAT_VERSION
            queried = duckdb.read_parquet(f"{output_directory}/{table}/*.parquet").to_arrow_table()
            assert (queried.column_names, queried.num_rows) == (TABLES[table].schema.names, count)
