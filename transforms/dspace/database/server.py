"""Read the tables from a PostgreSQL server in one read-only snapshot."""

import contextlib
import getpass
import io
import os
import ssl
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from schemas.addresses import redact_password
from schemas.codes import Code, InputError, UsageError
from schemas.installation import require_extra
from schemas.sources import Source
from transforms.dspace.assetstore import Assetstores
from transforms.dspace.database.columns import BATCH_ROWS
from transforms.dspace.database.site import read_site
from transforms.dspace.database.tables import SELECTED_COLUMNS, Tables, is_dspace, select_schema
from transforms.dspace.model import Repository

_TIMEOUT_SECONDS = 120
_SETTINGS = ("host", "port", "user", "password", "dbname", "sslmode", "sslrootcert")
_SESSION = {"client_encoding": "UTF8", "DateStyle": "ISO", "default_transaction_read_only": "on", "row_security": "off"}
# Unlike information_schema, pg_catalog also lists tables that the role cannot read, which must raise an error.
_COLUMNS = """
    SELECT nspname, relname, attname FROM pg_catalog.pg_attribute
    JOIN pg_catalog.pg_class ON pg_class.oid = attrelid JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
    AND (relname <> 'schema_version' OR has_table_privilege(pg_class.oid, 'SELECT')) ORDER BY attnum
"""

# Passwords stay in the memory of the process that received them, so that no job, file or log contains one.
_addresses_with_password: dict[str, str] = {}


def validate_database(address: str) -> str:
    """Check that the server at `address` has DSpace's tables, and return `address` without its password."""
    redacted_address = redact_password(address)
    _addresses_with_password[redacted_address] = address
    try:
        with _open_connection(redacted_address) as connection:
            _query_site_columns(connection)
    except InputError as error:
        raise UsageError(f"{redacted_address}: {error.detail}") from None
    return redacted_address


def read_server(redacted_address: str, stores: Assetstores) -> Repository:
    tables = Tables()
    with _open_connection(redacted_address) as connection:
        connection.run("START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        schema, tables.columns = _query_site_columns(connection)
        for table, columns in tables.columns.items():
            query = f"SELECT {_quote_names(columns, ', ')} FROM {_quote_names([schema, table], '.')}"
            with _CopyWriter(tables, table) as rows:
                connection.run(f"COPY ({query}) TO STDOUT", stream=rows)
    repository = read_site(tables, Source(redacted_address), stores)
    repository.is_server = True
    return repository


def _quote_names(names: list[str], separator: str) -> str:
    return separator.join('"{}"'.format(name.replace('"', '""')) for name in names)


def _query_site_columns(connection: Any) -> tuple[str, dict[str, list[str]]]:
    schemas: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for schema, table, column in connection.run(_COLUMNS):
        if column in SELECTED_COLUMNS.get(table, ()):
            schemas[schema][table].append(column)
    if not (names := [name for name, tables in schemas.items() if is_dspace(tables)]):
        raise InputError(Code.EXPORT_DAMAGED, "The database has none of DSpace's tables.")
    schema = select_schema(names)
    return schema, dict(schemas[schema])


@contextlib.contextmanager
def _open_connection(redacted_address: str) -> Iterator[Any]:
    require_extra("postgres", "pg8000.native", "A postgresql:// input")
    import pg8000.native

    try:
        arguments = _parse_address(_addresses_with_password.get(redacted_address, redacted_address))
        with pg8000.native.Connection(**arguments) as connection:
            yield connection
    except (pg8000.native.Error, OSError) as error:
        message = error.args[0].get("M") if error.args and isinstance(error.args[0], dict) else error.__cause__ or error
        raise InputError(Code.UNREADABLE, f"The database cannot be read ({message}).") from None


def _parse_address(address: str) -> dict[str, Any]:
    try:
        parts = urlsplit(address)
        components = (parts.hostname, parts.port, parts.username, parts.password, parts.path[1:])
        settings = {name: unquote(str(value)) for name, value in zip(_SETTINGS, components, strict=False) if value}
        settings |= dict(parse_qsl(parts.query))
        port = int(settings.get("port", 5432))
    except ValueError:
        raise UsageError("Malformed postgresql:// address. Percent-encode any / ? # or @ in its password.") from None
    if settings.keys() - set(_SETTINGS):
        raise UsageError(f"A postgresql:// address takes only these settings: {', '.join(_SETTINGS)}.")
    host = settings.get("host", "localhost")
    return {
        "user": settings.get("user") or getpass.getuser(),
        "password": settings.get("password") or os.environ.get("PGPASSWORD", ""),
        "database": settings.get("dbname"),
        **({"unix_sock": f"{host}/.s.PGSQL.{port}"} if host.startswith("/") else {"host": host, "port": port}),
        "ssl_context": _create_ssl_context(settings.get("sslmode", "prefer"), settings.get("sslrootcert")),
        "timeout": _TIMEOUT_SECONDS,
        "application_name": "pagequarry",
        "startup_params": _SESSION,
    }


def _create_ssl_context(mode: str, ca_file: str | None) -> ssl.SSLContext | bool | None:
    if mode in ("verify-ca", "verify-full"):
        context = ssl.create_default_context(cafile=ca_file)
        context.check_hostname = mode == "verify-full"
        return context
    unverified = {"disable": False, "allow": None, "prefer": None, "require": True}
    if mode not in unverified:
        raise UsageError(f"sslmode must be one of: {', '.join(unverified)}, verify-ca, verify-full.")
    return unverified[mode]


class _CopyWriter(io.RawIOBase):
    """Batches the output of COPY, which the server sends one row at a time."""

    def __init__(self, tables: Tables, table: str) -> None:
        self._tables, self._table = tables, table
        self._lines: list[bytes] = []

    def write(self, line: Any) -> int:
        self._lines.append(line)
        if len(self._lines) >= BATCH_ROWS:
            self.flush()
        return len(line)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            self._tables.add_copy_data(self._table, self._tables.columns[self._table], b"".join(lines))
