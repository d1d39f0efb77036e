"""Run a migration: read the site, verify its files, write to a staging directory, and replace the previous output."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from schemas.addresses import MIGRATION_MARKER
from schemas.codes import RunError, UsageError
from schemas.options import MigrateOptions
from transforms.configuration.inputs import validate_assetstores, validate_databases, validate_inputs
from transforms.dspace.merging import Site
from transforms.dspace.model import Kind
from transforms.dspace.repository_loader import load_site
from transforms.filesystems.files import read_json, write_json
from transforms.filesystems.locks import lock_file
from transforms.migration import drupal, other_sheets, reconciliation, workbench
from transforms.migration.content_sheets import SEPARATOR, build_content_sheets, build_file_sheets
from transforms.migration.dataset import Dataset, Sheet
from transforms.migration.files import list_transfers, transfer_files
from transforms.migration.writers import WriteSummary, write_csv, write_workbook

_STAGING_DIRECTORY = "_partial"
_LOCK = "_migration.lock"


@dataclass
class Migration:
    """The result of a migration. `items` counts by access and `files` by storage area. `problems` are sheet rows."""

    balances: list[reconciliation.Balance]
    excluded: dict[str, int]
    items: dict[str, int]
    files: dict[str, int]
    problems: list[tuple[str, str, str, str]]
    notes: list[str]


def run_migration(options: MigrateOptions) -> Migration:
    output = Path(os.path.realpath(os.path.expanduser(options.output)))
    inputs, stores = validate_inputs(options.inputs, output), validate_assetstores(options.assetstores)
    _validate_output(output)
    databases = validate_databases(options.databases)
    site = load_site(inputs, databases, dict(stores), date.today(), options.embargo_fields, options.default_encoding)
    _validate_site(site)
    is_copied = options.copy_files or options.format == "workbench"
    with _replace_output(output) as staging:
        dataset = Dataset(site, list_transfers(site), options.hide_fields)
        transfer_files(dataset.files, staging if is_copied else None, output)
        summary = WriteSummary()
        write_sheets = write_workbook if options.format == "xlsx" else write_csv
        write_sheets(_build_sheets(dataset, options, summary), staging, summary)
        if options.format == "csv":
            drupal.write_module(dataset, staging, output)
        elif options.format == "workbench":
            workbench.write_configuration(dataset, staging, output)
    balances = list(reconciliation.compute_balances(dataset, summary.rows))
    return Migration(
        balances=balances,
        excluded=reconciliation.get_other_exclusions(dataset, balances),
        items=Counter(item.decision.access.value for item in site.items.values()),
        files=Counter("with a problem" if transfer.error else transfer.area.value for transfer in dataset.files),
        problems=list(other_sheets.build_problem_rows(dataset)),
        notes=[*site.notes, *summary.notes, *_list_notes(dataset, is_copied)],
    )


def _build_sheets(dataset: Dataset, options: MigrateOptions, summary: WriteSummary) -> Iterator[Sheet]:
    yield from build_content_sheets(dataset)
    yield from other_sheets.build_people_sheets(dataset)
    yield from build_file_sheets(dataset)
    yield other_sheets.build_redirects_sheet(dataset, links_to_files=options.format != "workbench")
    yield from other_sheets.build_other_sheets(dataset)
    if options.format == "csv":
        yield drupal.build_fields_sheet(dataset)
    elif options.format == "workbench":
        yield workbench.build_workbench_sheet(dataset)
    yield reconciliation.build_reconciliation_sheet(list(reconciliation.compute_balances(dataset, summary.rows)))


def _list_notes(dataset: Dataset, is_copied: bool) -> Iterator[str]:
    if (separator := dataset.select_separator(SEPARATOR)) != SEPARATOR:
        yield f"Some values contain {SEPARATOR}, so item values are separated by U+{ord(separator):04X}."
    if not is_copied and any(transfer.uri and transfer.file.source.members for transfer in dataset.files):
        yield "Some files are inside archives, where Drupal cannot fetch them. Run again with --copy-files."


def _validate_site(site: Site) -> None:
    if not site.exports:
        raise UsageError("--input has no DSpace export: no item directory, AIP, metadata sheet or database dump.")
    databases = [export.address for export in site.exports if export.kind == Kind.DATABASE and export.groups]
    if len(databases) > 1:
        raise UsageError(f"--input has several databases, whose ids would collide: {', '.join(databases)}. Name one.")
    if site.failures and not (site.items or site.collections or site.communities or site.groups):
        source, problem, *_ = site.failures[0]
        raise RunError(f"Nothing could be read. {source.address}: {problem.detail}")


def _validate_output(output: Path) -> None:
    try:
        names = set(os.listdir(output)) - {"lost+found", ".DS_Store", _LOCK} if output.exists() else set()
    except OSError as error:
        raise UsageError(f"{output} cannot be used as an output directory ({error.strerror}).") from error
    if names and MIGRATION_MARKER not in names:
        raise UsageError(f"{output} contains {min(names)!r}, which no migration wrote. Name a new or empty directory.")


@contextmanager
def _replace_output(output: Path) -> Iterator[Path]:
    """Yield a staging directory that replaces all previous output, in which a public file may now be restricted."""
    output.mkdir(0o700, parents=True, exist_ok=True)  # It contains restricted files and personal data.
    marker, staging = output / MIGRATION_MARKER, output / _STAGING_DIRECTORY
    with lock_file(output / _LOCK):
        previous_names = set(read_json(marker) or ())
        write_json(marker, sorted(previous_names))
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            names = previous_names | set(os.listdir(staging))
            write_json(marker, sorted(names))
            for old in (path for path in list(output.iterdir()) if path.name in names):
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
            for new in list(staging.iterdir()):
                new.replace(output / new.name)
        finally:
            shutil.rmtree(staging)
