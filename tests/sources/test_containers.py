"""A container of PDFs is not a PDF, and reading a compressed archive takes linear time."""

import gzip
import io
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.sources import Source
from tests.support.files import make_pdf, make_tar, make_zip, write_files
from tests.support.tables import read_rows, read_rows_by_file, read_statuses
from transforms import versioning
from transforms.sources import media, opening, stream_cache
from transforms.sources.members import expand_source
from transforms.sources.record_files import RecordReader, list_records
from transforms.sources.walking import covers_path, walk_input

PDF = make_pdf()
WARC = (b"WARC/1.0\r\nWARC-Type: resource\r\nContent-Length: %d\r\n\r\n" % len(PDF) + PDF + b"\r\n\r\n") * 2
MAIL = b"From: a@example.org\r\nMIME-Version: 1.0\r\nContent-Type: application/pdf\r\n\r\n" + PDF


def build_parquet():
    file = io.BytesIO()
    pq.write_table(pa.table({"content": [PDF]}), file, compression="none")
    return file.getvalue()


def build_v7_tar():
    content = bytearray(make_tar({"a.pdf": PDF, "b.pdf": PDF}))
    content[257:265] = bytes(8)
    content[148:155] = b"%06o\0" % tarfile.calc_chksums(content[:512])[0]
    return bytes(content)


CONTAINERS = {
    "warc": (WARC, "application/warc"),
    "warc.gz": (gzip.compress(WARC), "application/warc"),
    "stored warc.gz": (gzip.compress(WARC, 0), "application/warc"),
    "stored gzip": (gzip.compress(PDF, 0), "application/gzip"),
    "parquet": (build_parquet(), "application/vnd.apache.parquet"),
    "mbox": (b"From a@example.org Mon Jan  1 00:00:00 2024\n" + MAIL, "application/mbox"),
    "eml": (MAIL, "message/rfc822"),
    "ar": (b"!<arch>\na.pdf/".ljust(66) + b"`\n" + PDF, "application/x-archive"),
    "cpio": (b"070701" + b"0" * 104 + b"a.pdf\0" + PDF, "application/x-cpio"),
    "tar": (build_v7_tar(), "application/x-tar"),
    "doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(2048, b"\0") + PDF, "application/x-ole-storage"),
    "rtf": (b"{\\rtf1 \\bin900 " + PDF, "application/rtf"),
    "sqlite": (b"SQLite format 3\0".ljust(4096, b"\0") + PDF, "application/vnd.sqlite3"),
    "iso": (bytes(32768) + b"\x01CD001".ljust(2048, b"\0") + PDF, "application/x-iso9660-image"),
    "png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40) + PDF, "image/png"),
    "7z": (b"7z\xbc\xaf\x27\x1c" + bytes(26) + PDF, "application/x-7z-compressed"),
    "length-prefixed": ((len(PDF).to_bytes(8, "little") + PDF) * 2, "multipart/mixed"),
}
PREFIXES = {
    "http": b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n",
    "cgi": b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: binary\r\n\r\n",
    "bom": b"\xef\xbb\xbf\r\n",
    "macbinary": b"\0\x05a.pdf".ljust(65, b"\0") + b"PDF CARO".ljust(63, b"\0"),
    "pjl": b"\x1b%-12345X@PJL JOB\r\n@PJL ENTER LANGUAGE=PDF\r\n",
    "signature": b"\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02\xa0\x80",
}


@pytest.mark.parametrize("filename", ["download", "misnamed.PDF"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_is_detected_by_its_signature(name, filename):
    content, expected = CONTAINERS[name]
    assert media.detect_media_type(content, filename) == expected


@pytest.mark.parametrize("filename", ["download", "a.pdf", "a.other"])
@pytest.mark.parametrize("name", PREFIXES)
def test_a_pdf_after_a_wrapper_is_a_pdf(name, filename):
    assert media.detect_media_type(PREFIXES[name] + PDF, filename) == media.PDF


@pytest.mark.parametrize("prefix", [b"<br /><b>Warning</b>: x\n", b"\x01\x02junk\x03"])
def test_the_filename_decides_after_an_unknown_prefix(prefix):
    filenames = ["a.pdf", "download", "get.php", "2301.00001v2", "shard.tfrecord", "export.xml"]
    assert [media.is_pdf(prefix + PDF, filename) for filename in filenames] == [True] * 4 + [False] * 2


def test_an_upgrade_replaces_the_rows_of_a_misread_container(
    run_local_ingest, input_directory, output_directory, monkeypatch
):
    write_files(input_directory, {"crawl.warc": WARC, "rows.parquet": build_parquet(), "old.tar": build_v7_tar()})
    with monkeypatch.context() as patch:
        patch.setattr("transforms.sources.members.detect_archive_type", lambda head: None)
        run_local_ingest(input_directory, output_directory)
    monkeypatch.setattr(versioning, "EXTRACTOR_VERSION", versioning.EXTRACTOR_VERSION + 1)
    assert run_local_ingest(input_directory, output_directory).read == 4
    expected = {"crawl.warc": "skipped", "rows.parquet": "skipped", "old.tar!/a.pdf": "ok", "old.tar!/b.pdf": "ok"}
    assert read_statuses(output_directory, input_directory) == expected
    assert read_rows_by_file(output_directory, "documents")["crawl.warc"][0]["media_type"] == "application/warc"
    assert len(read_rows(output_directory, "pages")) == 2


class CountingFile(io.BytesIO):
    byte_count = 0

    def read(self, size=-1):
        content = super().read(size)
        CountingFile.byte_count += len(content)
        return content


@pytest.fixture
def count_reads(monkeypatch):
    def open_counted(path, mode):
        with open(path, mode) as file:
            return CountingFile(file.read())

    monkeypatch.setattr(CountingFile, "byte_count", 0)
    monkeypatch.setattr(opening, "open", open_counted, raising=False)


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_a_compressed_tar_of_zips_is_read_a_constant_number_of_times(input_directory, count_reads, compression):
    contents = [random.Random(index).randbytes(40_000) for index in range(30)]
    zips = [make_zip({"mimetype" if index % 2 else "inner": content}) for index, content in enumerate(contents)]
    archive = make_tar({f"{index}.zip": content for index, content in enumerate(zips)}, compression)
    (file,) = walk_input(str(write_files(input_directory, {"archive": archive})))
    sources = expand_source(file)
    assert CountingFile.byte_count < 1.5 * len(archive)
    opener = opening.SourceOpener()
    for index in reversed(range(len(sources))):
        assert opener.open_source(sources[index]).read() == (zips if index % 2 else contents)[index]
    opener.close()
    assert CountingFile.byte_count < 4 * len(archive)


def test_gzipped_records_are_read_in_any_order_in_linear_time(count_reads):
    values = [random.Random(index).randbytes(10_000).hex() for index in range(60)]
    content = gzip.compress("".join(f'{{"html": "{value}"}}\n' for value in values).encode())
    file, reader = CountingFile(content), RecordReader()
    sources = list(list_records(Source("a.jsonl.gz"), file))
    assert [reader.read_record(source, file)["html"] for source in reversed(sources)] == values[::-1]
    assert CountingFile.byte_count < 4 * len(content)


def test_the_stream_cache_falls_back_to_the_stream_when_disk_space_is_low(monkeypatch):
    free_bytes = iter([100, 100, *[10] * 10])
    monkeypatch.setattr(stream_cache, "_get_free_bytes", lambda: next(free_bytes))
    with stream_cache.CachedStream(io.BytesIO(b"0123456789")) as stream:
        chunks = [stream.read(2) for offset in (8, 2, 6, 0, 4) if stream.seek(offset) == offset]
    assert chunks == [b"89", b"23", b"67", b"01", b"45"]


@pytest.mark.parametrize("pattern", ["", "**/*.pdf"])
def test_a_directory_deeper_than_the_recursion_limit_is_walked(input_directory, pattern):
    directory = input_directory
    for _ in range(1100):
        (directory := directory / "d").mkdir()
    path = str(write_files(directory, {"a.pdf": PDF}) / "a.pdf")
    assert [(source.path, source.problem) for source in walk_input(str(input_directory / pattern))] == [(path, None)]
    assert covers_path(str(input_directory / pattern), path, include_ancestors=True)
