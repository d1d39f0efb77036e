"""Parse the tables of a plain SQL dump that uses COPY or INSERT. No statement is executed."""

import codecs
import itertools
import re
from collections import defaultdict
from typing import IO

from schemas.codes import Code, InputError
from transforms.dspace.database.columns import BATCH_ROWS, Cell
from transforms.dspace.database.statements import NAME, StatementSplitter, parse_columns, parse_name, parse_value_rows
from transforms.dspace.database.tables import SELECTED_COLUMNS, Tables

_TABLE = rf"(?:(?P<schema>{NAME})\.)?(?P<table>{NAME})\s*"
_COLUMN_LIST = r'(?:\((?P<columns>(?:[^()"]|"[^"]*")*+)\)\s*)?'
_INSERT = re.compile(rf"INSERT\s+INTO\s+{_TABLE}{_COLUMN_LIST}(?:OVERRIDING \w+ VALUE\s+)?VALUES", re.IGNORECASE)
_COPY = re.compile(rf"COPY\s+{_TABLE}{_COLUMN_LIST}FROM\s+stdin", re.IGNORECASE)
_CREATE = re.compile(rf"CREATE\s+(?:UNLOGGED\s+)?TABLE\s+(?:IF NOT EXISTS\s+)?{_TABLE}\(", re.IGNORECASE)
_SET = re.compile(rf"SET\s+(\w+)\s*(?:=|TO)\s*'?({NAME}[\w-]*)", re.IGNORECASE)
_OPENING_LINE = "-- PostgreSQL database dump"
_CLOSING_LINE = "-- PostgreSQL database dump complete"
_TRUNCATED = "The dump is truncated, so its access rules cannot be trusted."
_OLD_ENTRY = re.compile(r"-- (Data for )?TOC entry \d+ \(OID ")
# Python has the same names for PostgreSQL's other encodings. DSpace writes UTF-8 into a SQL_ASCII database too.
_CODECS = {"SQL_ASCII": "utf-8", "UNICODE": "utf-8", "KOI8": "koi8_r", "KOI8R": "koi8_r", "KOI8U": "koi8_u"}


class DumpParser:
    """`schemas` has the tables by database and schema."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._splitter = file, StatementSplitter()
        self._first_line = file.readline().removeprefix(codecs.BOM_UTF8)
        self._codec, self._database, self._schema = "utf-8", "", "public"
        self._expects_closing_line = self._is_before_8 = False
        self._target: tuple[Tables, str, list[str]] | None = None
        self._inserted: list[list[Cell]] = []
        self.schemas: defaultdict[tuple[str, str], Tables] = defaultdict(Tables)
        self.is_pg_dump = False

    def read_tables(self) -> None:
        for line in map(self._decode_bytes, itertools.chain([self._first_line], iter(self._file.readline, b""))):
            if self._splitter.is_between_statements and line.startswith(("--", "\\")):
                self._parse_directive(line.strip())
                continue
            for statement in self._splitter.feed_line(line):
                self._parse_statement(statement, "\r\n" if line.endswith("\r\n") else "\n")
        self._flush_inserts()
        if self._expects_closing_line or not self._splitter.is_between_statements:
            raise InputError(Code.EXPORT_DAMAGED, _TRUNCATED)

    def _decode_bytes(self, data: bytes) -> str:
        try:
            return data.decode(self._codec)
        except UnicodeDecodeError as error:
            self.is_pg_dump |= data is self._first_line  # The first line cannot rule out a DSpace dump.
            raise InputError(
                Code.EXPORT_DAMAGED,
                f"The dump is not valid {self._codec}, its client_encoding (byte 0x{data[error.start]:02x}). Correct "
                "its SET client_encoding line, or use pg_dump --encoding=UTF8 --file; PowerShell's > writes UTF-16.",
            ) from None

    def _parse_directive(self, line: str) -> None:
        if line in (_OPENING_LINE, _CLOSING_LINE):
            self.is_pg_dump = True
            self._expects_closing_line = line == _OPENING_LINE
        elif _OLD_ENTRY.match(line):
            self._is_before_8, self._splitter.is_standard = True, False
        elif self._is_before_8 and "; Type: CONSTRAINT;" in line:
            self._expects_closing_line = False  # PostgreSQL 7 writes none, but its constraints follow all the rows.
        elif line.startswith("\\connect ") and not line.startswith("\\connect - "):  # "-" changes only the user.
            self._database = line.removeprefix("\\connect ")

    def _parse_statement(self, statement: str, newline: str) -> None:
        if match := _INSERT.match(statement):
            if target := self._resolve_target(match):
                if target != self._target or len(self._inserted) >= BATCH_ROWS:
                    self._flush_inserts()
                self._target = target
                self._inserted += parse_value_rows(statement[match.end() :], self._splitter.is_standard)
        elif match := _COPY.match(statement):
            self._read_copy_data(self._resolve_target(match), f"\\.{newline}".encode())
        elif (match := _CREATE.match(statement)) and (table := parse_name(match["table"])) in SELECTED_COLUMNS:
            self._get_tables(match).columns[table] = parse_columns(statement[match.end() :])
        elif match := _SET.match(statement):
            self._apply_setting(match[1].lower(), parse_name(match[2]))

    def _apply_setting(self, name: str, value: str) -> None:
        if name == "standard_conforming_strings":
            self._splitter.is_standard = value in ("on", "true")
        elif name == "search_path":
            self._schema = value
        elif name == "client_encoding":
            self._codec = _CODECS.get(value.upper(), re.sub("^win", "cp", value))
            try:
                b"a".decode(self._codec)
            except LookupError, UnicodeError:
                detail = f"The encoding {value} cannot be read. Use pg_dump --encoding=UTF8."
                raise InputError(Code.EXPORT_DAMAGED, detail) from None

    def _get_tables(self, match: re.Match[str]) -> Tables:
        return self.schemas[self._database, parse_name(match["schema"]) if match["schema"] else self._schema]

    def _resolve_target(self, match: re.Match[str]) -> tuple[Tables, str, list[str]] | None:
        table = parse_name(match["table"])
        if table not in SELECTED_COLUMNS:
            return None
        tables = self._get_tables(match)
        columns = list(map(parse_name, re.findall(NAME, match["columns"] or ""))) or tables.columns.get(table)
        if not columns:
            tables.columns[table] = []
            detail = f"The dump does not name the columns of {table}. Do not use --data-only."
            raise InputError(Code.EXPORT_DAMAGED, detail)
        tables.columns.setdefault(table, columns)
        return tables, table, columns

    def _flush_inserts(self) -> None:
        if self._target and self._inserted:
            tables, table, columns = self._target
            tables.add_rows(table, columns, self._inserted)
        self._inserted = []

    def _read_copy_data(self, target: tuple[Tables, str, list[str]] | None, end: bytes) -> None:
        for batch in itertools.batched(iter(self._file.readline, end), BATCH_ROWS, strict=False):
            if not batch[-1]:
                raise InputError(Code.EXPORT_DAMAGED, _TRUNCATED)
            if target:
                tables, table, columns = target
                data = b"".join(batch)
                tables.add_copy_data(table, columns, data if data.isascii() else self._decode_bytes(data).encode())
