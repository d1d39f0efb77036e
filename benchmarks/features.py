"""Check a directory of feature test files against its expected.json and the checks in `feature_checks`."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.feature_checks import CHECKS
from benchmarks.feature_rows import DocumentRows, collapse_whitespace, read_rows_by_file
from benchmarks.harness import create_corpus_parser, create_temporary_directory, time_command

# The options that a feature needs, beyond the defaults.
_FLAGS = {
    "javascript": "--actions",
    "incremental-update": "--incremental-updates --revisions",
    "tagged": "--markdown",
    "tagged-table": "--markdown",
    "image-jbig2": "--ocr=both",
    "image-jpx": "--ocr=only",
}
# For features whose expected strings are not in the page text of the top-level document.
_TEXT_GETTERS: dict[str, Callable[[DocumentRows], str]] = {
    **dict.fromkeys(("acroform", "xfa", "annotation", "bookmarks", "javascript"), DocumentRows.get_text_with_extras),
    **dict.fromkeys(("attachment", "portfolio"), DocumentRows.get_text_with_attachments),
}


def _find_mismatches(case: dict[str, Any], rows: DocumentRows) -> Iterator[str]:
    text = collapse_whitespace(_TEXT_GETTERS.get(case["feature"], DocumentRows.get_text)(rows))
    if rows.document["status"] != "ok" and case["feature"] != "damaged-page":
        yield f"is {rows.document['status']}: {sorted({error['code'] for error in rows.tables['errors']})}"
    yield from (f"lacks {expected!r}" for expected in case["contains"] if collapse_whitespace(expected) not in text)
    yield from (f"has {forbidden!r}" for forbidden in case["not_contains"] if collapse_whitespace(forbidden) in text)
    for table in ("pages", "images"):
        if table in case and len(rows.tables[table]) != case[table]:
            yield f"has {len(rows.tables[table])} {table}, not {case[table]}"
    if check := CHECKS.get((case["file"], case["feature"])):
        actual, expected = check[0](rows), check[1]
        if actual != expected:
            yield f"gives {actual!r}, not {expected!r}"


def _check_cases(corpus: Path, cases: list[dict[str, Any]], flags: str) -> Iterator[tuple[dict[str, Any], list[str]]]:
    with create_temporary_directory() as directory:
        passwords = {case["password"] for case in cases if case.get("password")}
        (directory / "passwords").write_text("".join(f"{password}\n" for password in passwords), "utf-8")
        command = [sys.executable, "-m", "pipelines.ingest", f"--output={directory / 'out'}", *flags.split()]
        command += [f"--password-file={directory / 'passwords'}"] if passwords else []
        try:
            time_command([*command, *(f"--input={corpus / case['file']}" for case in cases)])
        except subprocess.CalledProcessError as error:
            yield from ((case, [error.stderr.decode().splitlines()[-1]]) for case in cases)
            return
        rows_by_file = read_rows_by_file(directory / "out")
    yield from ((case, list(_find_mismatches(case, rows_by_file[case["file"]]))) for case in cases)


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of PDFs and expected.json").parse_args().corpus
    cases = json.loads((corpus / "expected.json").read_text("utf-8"))
    runs = defaultdict(list)
    for case in cases:
        runs[_FLAGS.get(case["feature"], "")].append(case)
    failure_count = 0
    for flags, run_cases in runs.items():
        for case, mismatches in _check_cases(corpus, run_cases, flags):
            failure_count += bool(mismatches)
            for mismatch in mismatches:
                print(f"{case['file']} ({case['feature']}): {mismatch}")
    print(f"{len(cases) - failure_count} of {len(cases)} cases pass.")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
