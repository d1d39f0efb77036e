"""Read DSpace from a real PostgreSQL server, and from its pg_dump output."""

import gzip
import pickle
import subprocess
import uuid

import pytest

from pipelines import migrate
from schemas.addresses import redact_password
from schemas.options import IngestOptions
from tests.services.servers.postgres import run_postgres
from tests.support.dumps import SCHEMA_VERSIONS, build_access_cases
from tests.support.exports import get_access_by_name, read_site
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python
from tests.support.tables import dump_output, read_rows
from transforms.dspace.database.server import validate_database
from transforms.job import prepared

_SPECIAL_CHARACTERS = "tab\t, line\n\\.\n, 'quote', \\N, -- $$ \u00e9\U0001f600 \\"
_PASSWORD = "p@ss/w:rd-7731"
_ENCODED = "p%40ss%2Fw%3Ard-7731"


def run_psql(address, script):
    subprocess.run(["psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", address], input=script, check=True)


@pytest.fixture(scope="module")
def server():
    with run_postgres() as address:
        yield address


@pytest.fixture
def restore_database(server):
    """A function that restores a dump into a new database, and returns the URLs of its owner and a read-only role."""
    name = f"site_{uuid.uuid4().hex}"
    run_psql(server, f"CREATE DATABASE {name}; CREATE ROLE {name} LOGIN PASSWORD '{_PASSWORD}';".encode())

    def load_dump(database):
        owner = f"{server.rpartition('/')[0]}/{name}"
        run_psql(owner, database.build_dump() + f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name};".encode())
        return owner, f"postgresql://{name}:{_ENCODED}@{owner.rpartition('@')[2]}"

    return load_dump


def build_site(version):
    database, access = build_access_cases(version)
    database.add_item("special", _SPECIAL_CHARACTERS)
    return database, access


def assert_complete(site, access):
    assert not site.failures
    assert get_access_by_name(site) == access
    assert [value.value for value in site.items["1/special"].metadata] == [_SPECIAL_CHARACTERS]


@pytest.mark.parametrize("version", SCHEMA_VERSIONS)
def test_a_server_is_read_in_every_schema_version(restore_database, version):
    database, access = build_site(version)
    assert_complete(read_site(databases=[validate_database(restore_database(database)[1])]), access)


@pytest.mark.parametrize(
    "flags",
    [
        "-Fp",
        "-Fp -Z6",
        "-Fc",
        "-Ft",
        "-Fd",
        "--inserts",
        "--column-inserts --data-only",
        "--rows-per-insert=7",
        "--quote-all-identifiers --create --clean",
    ],
)
def test_every_pg_dump_format_is_read(restore_database, input_directory, flags):
    database, access = build_site(6)
    subprocess.run(
        ["pg_dump", *flags.split(), f"--file={input_directory}/backup", restore_database(database)[0]], check=True
    )
    site = read_site(input_directory)
    assert_complete(site, access)
    assert (len(site.exports), site.excluded["files of no export"]) == (1, 0)


def test_a_gzipped_archive_is_read_and_a_truncated_one_is_reported(restore_database, tmp_path):
    database, access = build_site(9)
    archive = subprocess.run(
        ["pg_dump", "-Fc", restore_database(database)[0]], check=True, stdout=subprocess.PIPE
    ).stdout
    write_files(tmp_path, {"complete": gzip.compress(archive), "truncated": archive[:-200]})
    assert_complete(read_site(tmp_path / "complete"), access)
    assert ["pg_restore" in failure.problem.detail for failure in read_site(tmp_path / "truncated").failures] == [True]


def test_the_password_is_not_in_logs_tables_state_or_the_job(restore_database, input_directory, output_directory):
    database, access = build_access_cases(9, make_pdf)
    _, reader = restore_database(database)
    store = database.write_dump(input_directory) / "assetstore"
    result = run_python(
        "-m", "pipelines.ingest", "--input", reader, "--assetstore", store, "--output", output_directory
    )
    assert result.returncode == 0
    assert {row["filename"] for row in read_rows(output_directory, "pages")} == {
        name for name in access if access[name] in ("public", "unlisted")
    }
    with prepared(IngestOptions(inputs=[reader], output=output_directory)) as job:
        assert redact_password(reader).encode() in pickle.dumps(job)
        assert "rd-7731" not in f"{pickle.dumps(job)} {result.stdout} {result.stderr}"
    assert "rd-7731" not in dump_output(output_directory)


def test_the_password_may_come_from_the_environment(restore_database, output_directory, monkeypatch, capsys):
    _, reader = restore_database(build_site(5)[0])
    flags = ["--input", redact_password(reader), "--output", str(output_directory)]
    monkeypatch.setenv("PGPASSWORD", "not-this-one")
    assert migrate.main(flags) == 2
    assert "password authentication failed" in capsys.readouterr().err
    monkeypatch.setenv("PGPASSWORD", _PASSWORD)
    assert migrate.main(flags) == 0


def test_password_columns_are_not_queried_and_a_forbidden_table_is_an_error(restore_database):
    database, access = build_site(9)
    owner, reader = restore_database(database)
    role = owner.rpartition("/")[2]
    run_psql(
        owner,
        f"REVOKE SELECT ON eperson FROM {role}; GRANT SELECT (eperson_id, uuid, email) ON eperson TO {role};".encode(),
    )
    assert_complete(read_site(databases=[validate_database(reader)]), access)
    run_psql(owner, f"REVOKE SELECT ON resourcepolicy FROM {role};".encode())
    site = read_site(databases=[validate_database(reader)])
    assert not site.items and "permission denied" in site.failures[0].problem.detail


def test_an_unusable_server_is_a_usage_error(server, output_directory, capsys):
    for address, message in ((server, "none of DSpace's tables"), (f"{server}?sslmode=require", "refuses SSL")):
        assert migrate.main(["--input", address, "--output", str(output_directory)]) == 2
        assert message in capsys.readouterr().err
