"""`search --alerts`: check files for fixed terms, with the exit codes of grep."""

import json
import shutil
import sys
import tempfile
import traceback
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from pipelines.cli.command import ExitCode, execute_command
from pipelines.cli.formatting import print_lines
from schemas.codes import UsageError

_STANDARD_INPUT = "-"
_JSON_FIELDS = ("source", "filename", "page_number", "found_in", "term", "text", "start", "end")


class AlertExitCode(IntEnum):
    MATCH = 0
    NO_MATCH = 1
    ERROR = 2


def check_alerts(terms: Path, files: Sequence[str], password_file: Path | None, as_json: bool) -> AlertExitCode:
    """Scan `files` for `terms`. Every failure gives ERROR, since the usual exit code 1 means NO_MATCH here."""
    exit_codes = []

    def run_scan() -> ExitCode:
        exit_codes.append(_scan_and_print(terms, files, password_file, as_json))
        return ExitCode.SUCCESS

    try:
        return exit_codes[0] if execute_command(run_scan) == ExitCode.SUCCESS else AlertExitCode.ERROR
    except Exception:
        traceback.print_exc()
        return AlertExitCode.ERROR


def _scan_and_print(terms: Path, files: Sequence[str], password_file: Path | None, as_json: bool) -> AlertExitCode:
    from transforms.workers.pool import manage_pools

    if not files or not all(files):
        raise UsageError("Name the file to check, or - for standard input.")
    with manage_pools(None, should_prestart=True), tempfile.TemporaryDirectory(prefix="pagequarry-") as directory:
        from transforms.alert_scan import scan_files  # Imported while the worker processes start.

        stdin_path = Path(directory).resolve() / "stdin"
        if _STANDARD_INPUT in files:
            with open(stdin_path, "wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        paths = [stdin_path if name == _STANDARD_INPUT else Path(name) for name in files]
        scan = scan_files(terms, paths, password_file)
    for alert in scan.alerts:
        alert["source"] = alert["source"].replace(str(stdin_path), _STANDARD_INPUT)
        if as_json:
            boxes = [[round(side, 2) for side in box.values()] for box in alert["boxes"]]
            print(json.dumps({name: alert[name] for name in _JSON_FIELDS} | {"boxes": boxes}))
        else:
            print_lines([f"{alert['source']}:{alert['page_number'] or ''}:{alert['term']}"])
    for source, reason in scan.problems:
        print_lines([f"error: {source.replace(str(stdin_path), _STANDARD_INPUT)}: {reason}"], sys.stderr)
    return AlertExitCode.ERROR if scan.problems else AlertExitCode.MATCH if scan.alerts else AlertExitCode.NO_MATCH
