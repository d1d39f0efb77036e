"""Ingest corrupted copies of real files with memory and time limits. Fail unless every file has consistent rows."""

import random
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.harness import (
    build_ingest_command,
    create_corpus_parser,
    create_temporary_directory,
    measure_peak_megabytes,
)
from schemas.codes import Code, DocumentStatus

_MAX_ORIGINAL_BYTES = 1 << 20
_FLAGS = ("--page-timeout=10", "--memory-limit=1GiB")
_MAX_MEGABYTES = 3000
_TIMEOUT_SECONDS = 1800


def _corrupt_content(content: bytes, rng: random.Random) -> bytes:
    data, offset = bytearray(content), rng.randrange(len(content))
    match rng.randrange(5):
        case 0:
            del data[offset:]
        case 1:
            del data[offset : offset + rng.randint(1, 4096)]
        case 2:
            data[offset : offset + 4096] = bytes(4096)
        case 3:
            for _ in range(rng.choice((1, 10, 100, 1000))):
                data[rng.randrange(len(data))] = rng.randrange(256)
        case 4:  # Changed digits keep the syntax valid, so they test the code after the tokenizer.
            for index in (rng.randrange(len(data)) for _ in range(2000)):
                data[index] = rng.choice(b"0123456789") if chr(data[index]) in "0123456789" else data[index]
    return bytes(data)


def _find_violations(output: Path, names: set[str]) -> list[str]:
    documents = pq.read_table(output / "documents").to_pylist()
    errors = pq.read_table(output / "errors").to_pylist()
    keys = pq.read_table(output / "pages", columns=["doc_id", "page_number"]).to_pylist()
    pages = Counter((page["doc_id"], page["page_number"]) for page in keys)
    print("documents", dict(Counter(document["status"] for document in documents)), "pages", pages.total())
    print("errors", dict(Counter(error["code"] for error in errors)))
    failed_ids = {
        row["doc_id"] for row in documents if row["status"] in (DocumentStatus.PARTIAL, DocumentStatus.FAILED)
    }
    expected = Counter((row["doc_id"], index + 1) for row in documents for index in range(row["page_count"]))
    files = sorted(row["filename"] for row in documents if row["parent_doc_id"] is None)
    checks = {
        "A file does not have exactly one documents row.": files == sorted(names),
        "A page does not have exactly one pages row.": pages == expected,
        "Statuses and errors rows disagree.": failed_ids == {error["doc_id"] for error in errors},
    }
    internal_errors = {error["message"]: error["source"] for error in errors if error["code"] == Code.INTERNAL}
    violations = [violation for violation, is_satisfied in checks.items() if not is_satisfied]
    return violations + [f"{source}: {message}" for message, source in internal_errors.items()]


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory with PDFs at any depth")
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new directory for the damaged files, which are otherwise deleted")
    arguments = parser.parse_args()
    originals = sorted(
        file for file in arguments.corpus.rglob("*.pdf") if 0 < file.stat().st_size <= _MAX_ORIGINAL_BYTES
    )
    rng = random.Random(arguments.seed)
    with create_temporary_directory() as directory:
        source = arguments.keep or directory / "in"
        source.mkdir()
        for number, original in enumerate(rng.choices(originals, k=arguments.files)):
            (source / f"{number}-{original.name}").write_bytes(_corrupt_content(original.read_bytes(), rng))
        start_time = time.perf_counter()
        command = build_ingest_command(source, directory / "out", *_FLAGS)
        peak = measure_peak_megabytes(command, _MAX_MEGABYTES, _TIMEOUT_SECONDS)
        duration = time.perf_counter() - start_time
        print(f"{arguments.files:,} copies of {len(originals)} files: {duration:.0f} s, {peak:.0f} MB")
        if violations := _find_violations(directory / "out", {file.name for file in source.iterdir()}):
            raise SystemExit("\n".join(violations))


if __name__ == "__main__":
    main()
