"""Read DSpace's metadata CSV, and the spreadsheets that are the input of SAF builders."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from schemas.codes import Code, InputError, to_input_error
from schemas.sources import Source, compute_hash
from transforms.dspace.fields import parse_language
from transforms.dspace.model import TITLE, Bitstream, Item, Kind, Repository, State, Value
from transforms.dspace.packages.saf import build_bitstream
from transforms.dspace.sheet_access import SheetEvidence
from transforms.dspace.sheet_files import FileMatcher, get_base_name, get_stem
from transforms.dspace.sheet_rows import DUBLIN_CORE, FILE_HEADING, Sheet, parse_sheets
from transforms.dspace.tree import Tree, build_error_source, get_directory, get_full_path
from transforms.sources.access_labels import evaluate_access, is_access_heading, may_restrict_access
from transforms.sources.csv_rows import Row
from transforms.sources.export_detection import SHEET_PREFIX_BYTES, ExportType, has_sheet_keywords, is_workbook
from transforms.sources.text import decode_text

_VALUE_SEPARATOR = "||"
_OPTION_SEPARATOR = re.compile(r"(?i)__(?=(?:bundle|permissions|description|primary|embargo):)|\t")
_FIELD = re.compile(r"(?:\w+:)?([a-zA-Z][\w-]*(?:\.[\w-]+)+)\s*(?:\[([^\]]*)\]|\s([a-zA-Z]{2}(?:[_-]\w+)?))?")
_UNDOTTED_FIELD = re.compile(r"(?i)(dc|dcterms|local)([_:][a-z]+)+(\[[^\]]*\])?")
_IDENTIFIER_HEADING = re.compile(r"(?i)(document|doc|item|thesis|pdf|path)?[ _-]?(id|identifier|name)?")
_PUBLISHED_ACCESS_HEADING = re.compile(r"(?i)embargo|access(?!ion)|rights|release")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DATE_FIELD = re.compile(r"dc\.date\b|dcterms\.(issued|available|created)")
_ISO_DATE = re.compile(r"\d{4}(-\d\d|$)|info:")
_ROLES = {"collections": "collection", "permission": "permissions"}
_DEFAULT_EXPORT_LIMIT = 500
_SAMPLE_ROW_COUNT = 1000


class _Column(NamedTuple):
    """`role` is "field", "file" or the heading itself."""

    role: str
    field: str = ""
    language: str | None = None
    options: tuple[str, ...] = ()
    is_secret: bool = False


def read_sheets(tree: Tree, source: Source, evidence: SheetEvidence) -> Repository | None:
    """Update `evidence`, and return the export, or None if `source` describes no documents or is not an input."""
    reader = _SheetReader(tree, source)
    try:
        reader.read_file()
    except Exception as error:
        reader.refuse_file(to_input_error(error))
    repository = reader.repository
    if not reader.is_export:
        if not reader.has_file_column:  # Otherwise the files that it names may be added later.
            evidence.unrelated_paths.add(get_full_path(source))
        return None
    files = [file.source for item in repository.items for file in item.files if file.source.file_fingerprint]
    evidence.stems.update((get_directory(file), get_stem(file.filename)) for file in files)
    # An empty or damaged file outside the inputs is weak evidence, unless its path indicates metadata.
    short_path = "/".join(get_full_path(source).split("/")[-2:])
    is_nearby = source.export_type == ExportType.NEARBY_SHEET
    is_local = is_nearby and not reader.has_header and not re.search("(?i)meta", short_path)
    if reader.error and is_local:
        evidence.local_errors.setdefault(get_directory(source), reader.error)
    elif reader.error:
        for directory in reader.matcher.list_directories(files):
            evidence.errors.setdefault(directory, reader.error)
    if reader.is_refused or is_nearby:
        evidence.exports.append(repository)
        if is_nearby or not source.size:  # An empty file is skipped, not an error.
            return None
        return Repository(Kind.SHEET, source.address, failures=repository.failures[-1:])
    tree.mark_claimed(reader.ambiguous_files)
    for file in (file for item in repository.items for file in item.files):
        file.source = tree.claim_file(file.source)
    repository.notes.update(_list_notes(repository, source.filename))
    return repository


class _SheetReader:
    """Claims no files. `error` is the first reason why a file that the sheet describes may not have been matched."""

    def __init__(self, tree: Tree, source: Source) -> None:
        self._tree, self._source = tree, source
        self.matcher = FileMatcher(tree, source)
        self.repository = Repository(Kind.SHEET, source.address)
        self.ambiguous_files: list[Source] = []
        self.error = ""
        self.is_export = self.is_refused = self.has_header = self.has_file_column = False

    def read_file(self) -> None:
        tree, filename = self._tree, self._source.filename
        prefix = tree.open_file(self._source).read(SHEET_PREFIX_BYTES)
        is_text = not is_workbook(prefix, filename)
        if is_text:  # A large data table is rejected by its prefix.
            sheets = parse_sheets(prefix, filename, tree.default_encoding)
            if not any(self._get_columns(sheet) for sheet in sheets):
                return
        elif not has_sheet_keywords(tree.open_file(self._source), filename):
            return
        data = tree.read_file(self._source)
        for sheet_index, sheet in enumerate(parse_sheets(data, filename, tree.default_encoding)):
            sample = list(itertools.islice(sheet.rows, _SAMPLE_ROW_COUNT))
            if columns := self._get_columns(sheet._replace(rows=iter(sample))):
                self._read_rows(sheet_index, sheet._replace(rows=itertools.chain(sample, sheet.rows)), columns)
        if is_text and self.is_export:
            decode_text(data, filename, tree.default_encoding)

    def refuse_file(self, error: InputError) -> None:
        filename = self._source.filename
        self.repository.add_failure(self._source, error)
        self.error = error.detail if filename in error.detail else f"{filename}: {error.detail}"
        self.is_export = self.is_refused = True

    def _get_columns(self, sheet: Sheet) -> list[_Column]:
        """Empty unless `sheet` has a Dublin Core field or a column of file names, which may have any heading."""
        columns = list(map(_parse_heading, sheet.header))
        is_dublin_core = any(map(DUBLIN_CORE.fullmatch, sheet.header))
        if all(column.role != "file" for column in columns):
            sample = list(itertools.islice(sheet.rows, _SAMPLE_ROW_COUNT))
            for index, (heading, column) in enumerate(zip(sheet.header, columns, strict=True)):
                cells = (row.cells[index] for row in sample if index < len(row.cells))
                if column.role not in ("field", "") and any(self._is_filename(cell, heading) for cell in cells):
                    columns[index] = _Column("file")
        has_file_column = any(column.role == "file" for column in columns)
        self.has_file_column |= has_file_column or any(map(is_access_heading, sheet.header))
        if not has_file_column and not is_dublin_core:
            return []
        return [_Column("field", TITLE) if column.role == "title" else column for column in columns]

    def _is_filename(self, cell: str, heading: str) -> bool:
        if not re.search(r"[^\W\d]", cell):
            return False
        is_name = re.search(r"\.[a-zA-Z]\w{1,4}$", cell) or _IDENTIFIER_HEADING.fullmatch(heading)
        return bool(is_name) and any(map(self.matcher.match_name, self.matcher.split_names(cell)))

    def _read_rows(self, sheet_index: int, sheet: Sheet, columns: list[_Column]) -> None:
        rows = [row for row in sheet.rows if any(row.cells) and row.cells != sheet.header]
        if not any(map(DUBLIN_CORE.fullmatch, sheet.header)) and not self._has_access_data(sheet, columns, rows):
            return
        self.is_export = self.has_header = True
        repository, filename = self.repository, self._source.filename
        known_roles = ("field", "file", "id", "collection", "action", "permissions", "rowname", "")
        pairs = zip(sheet.header, columns, strict=True)
        if unread := [heading for heading, column in pairs if column.role not in known_roles or column.is_secret]:
            repository.notes.add(f"These columns of {filename} name no field and were not stored: {', '.join(unread)}.")
        if all(column.role != "file" for column in columns):
            if any(column.field in (TITLE, "dcterms.title") or is_access_heading(column.field) for column in columns):
                self.error = self.error or f"{filename} has no filename column."
        elif not rows and not sheet_index:
            self.error = f"{filename} has no rows."
        for row in rows:
            try:
                item = self._read_item(columns, row, (sheet_index, len(repository.items)))
            except InputError as error:
                self.ambiguous_files += self._find_named_files("\n".join(row.cells))
                self.error = self.error or f"{filename}: {error.detail}"
                repository.add_failure(self._source, error, label=f"{sheet_index}:{row.number}")
                continue
            if item.metadata or item.files or item.parents or item.state != State.LIVE:
                repository.items.append(item)
            else:
                repository.excluded["rows that describe nothing"] += 1

    def _has_access_data(self, sheet: Sheet, columns: list[_Column], rows: list[Row]) -> bool:
        """Whether a table without Dublin Core fields states the access of documents, on any date."""
        cells = (pair for row in rows for pair in zip(columns, row.cells, strict=False))
        names = (name for column, cell in cells if column.role == "file" for name in self.matcher.split_names(cell))
        document_matches = (name.lower().endswith(".pdf") or self.matcher.match_name(name) for name in names)
        if not any("embarg" in heading.lower() for heading in sheet.header) and not any(document_matches):
            return False
        if any(is_access_heading(heading) or heading.lower().startswith("dc_") for heading in sheet.header):
            return True
        return any(evaluate_access(zip(sheet.header, row.cells, strict=False), date.min) for row in rows)

    def _find_named_files(self, text: str) -> list[Source]:
        names = re.split(r"[,;\t|\n\"/\\]|__", text)
        return [file for name in names for file in self._tree.find_by_name(name.strip())]

    def _validate_row(self, columns: list[_Column], row: Row) -> None:
        # A later unmatched quote may terminate the cell, which is valid CSV. It then contains rows that name files.
        cells = (cell for column, cell in zip(columns, row.cells, strict=False) if column.role != "file")
        inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
        if row.is_unclosed or any(re.search("[,;\t|]", line) and self._find_named_files(line) for line in inner_lines):
            raise InputError(Code.EXPORT_DAMAGED, f"Row {row.number} has an unterminated quoted field.")
        indexes = (index for index, cell in enumerate(row.cells) if index and cell)
        if any(index >= len(columns) or not columns[index].role for index in indexes):
            detail = f"Row {row.number} has a value under no heading. A comma may need quotes."
            raise InputError(Code.EXPORT_DAMAGED, detail)

    def _read_item(self, columns: list[_Column], row: Row, position: tuple[int, int]) -> Item:
        self._validate_row(columns, row)
        cell_values = [
            (column, text.strip())
            for column, cell in zip(columns, row.cells, strict=False)
            for text in cell.split(_VALUE_SEPARATOR)
            if text.strip()
        ]

        def get_texts(role: str) -> list[str]:
            return [text for column, text in cell_values if column.role == role]

        native_id = next((text for text in get_texts("id") if text != "+"), "")
        permissions = [f"permissions:{grants}" for grants in get_texts("permissions")]
        files = [
            file
            for column, text in cell_values
            if column.role == "file"
            for file in self._read_files(text, [*column.options, *permissions], row.number)
        ]
        metadata, lists_files = list(_parse_values(cell_values)), any(column.role == "file" for column in columns)
        if lists_files and not files and evaluate_access((value[:2] for value in metadata), date.min):
            self.error = self.error or f"Row {row.number} of {self._source.filename} restricts access but has no file."
        is_withdrawn = any(action.lower() in ("withdraw", "expunge") for action in get_texts("action"))
        row_key = compute_hash(get_full_path(self._source), native_id or position)
        return Item(
            key=native_id if _UUID.fullmatch(native_id) else row_key,
            native_id=native_id,
            metadata=metadata,
            parents=tuple(dict.fromkeys(get_texts("collection"))),
            state=State.WITHDRAWN if is_withdrawn else State.LIVE,
            files=files,
            lists_files=lists_files,
        )

    def _read_files(self, cell: str, options: list[str], row_number: int) -> Iterator[Bitstream]:
        names, *cell_options = (part.strip() for part in _OPTION_SEPARATOR.split(cell))
        options, directory = [*options, *cell_options], get_directory(self._source)
        for name in self.matcher.split_names(names):
            base_name, files = get_base_name(name), self.matcher.match_name(name)
            directory_count = len(set(map(get_directory, files)))
            if directory_count == 1 or (files and self._source.export_type == ExportType.NEARBY_SHEET):
                is_exact = self.matcher.match_exact_name(name)
                yield from (build_bitstream(base_name if is_exact else file.filename, file, options) for file in files)
                continue
            cause = "several input files" if files else "no input file"
            self.error = self.error or f"Row {row_number} of {self._source.filename} matches {cause}."
            self.ambiguous_files += files
            detail = "Several inputs have this name; give its path in the sheet."
            source = build_error_source(posixpath.join(directory, base_name), Code.MISSING, detail) if files else None
            yield build_bitstream(base_name, source or self._tree.claim_path(directory, name), options)


def _list_notes(repository: Repository, filename: str) -> Iterator[str]:
    values = (value for item in repository.items for value in item.metadata)
    dates = (value for value in values if _DATE_FIELD.match(value.field) or _is_serial_date(value))
    if field_counts := Counter(value.field for value in dates if not _ISO_DATE.match(value.value)):
        yield (
            f"{filename} has dates that are not written as 2024-01-31, in {', '.join(field_counts)} "
            f"({field_counts.total():,}). They are kept as typed; a spreadsheet may have changed them."
        )
    if len(repository.items) == _DEFAULT_EXPORT_LIMIT:
        yield (
            f"{filename} has exactly {_DEFAULT_EXPORT_LIMIT} rows, which is where DSpace stops an export "
            "unless bulkedit.export.max.items is raised. It is probably not the whole repository."
        )


def _is_serial_date(value: Value) -> bool:
    """Whether `value` is a date that a spreadsheet saved as a serial day number."""
    return len(value.value) == 5 and value.value.isdigit() and may_restrict_access(value.field)


def _parse_heading(heading: str) -> _Column:
    name, *options = _OPTION_SEPARATOR.split(heading)
    if FILE_HEADING.fullmatch(name):
        return _Column("file", options=(name, *options))
    if _UNDOTTED_FIELD.fullmatch(heading):
        heading = re.sub(r"[_:](?![^\[]*\])", ".", heading)
    if match := _FIELD.fullmatch(heading.lower() if heading.isupper() else heading):
        field = match[1] if match[1][0].islower() else match[1].lower()
        return _Column("field", field, parse_language(match[2] or match[3]))
    role = _ROLES.get(heading.lower(), heading.lower())
    is_published = _PUBLISHED_ACCESS_HEADING.search(heading)
    if is_published or (role != "permissions" and may_restrict_access(heading)):
        # A column such as "Notes" may restrict access, but may itself be internal.
        return _Column("field", "local." + re.sub(r"\W+", "_", role), is_secret=not is_published)
    return _Column(role)


def _parse_values(cell_values: list[tuple[_Column, str]]) -> Iterator[Value]:
    for column, raw_text in cell_values:
        if column.role == "field":
            text, authority = _split_authority(raw_text)
            yield Value(column.field, text, column.language, authority, column.is_secret)


def _split_authority(text: str) -> tuple[str, str | None]:
    """`value::key::600` has an authority key, and `std::vector` has none."""
    parts = text.rsplit("::", 2)
    if len(parts) == 3 and re.fullmatch(r"-?\d{1,3}", parts[2]):
        return parts[0], parts[1] or None
    return text, None
