import os
import sys
import tempfile
from pathlib import Path

import pytest

from pipelines import migrate, report
from schemas.codes import RunError, UsageError
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python
from transforms.configuration.layers import load_options
from transforms.configuration.s3_flags import apply_s3_flags
from transforms.filesystems.buckets import download_cache, scratch
from transforms.filesystems.buckets.client import ObjectMetadata
from transforms.filesystems.buckets.paths import BucketPath
from transforms.store import search_files
from transforms.store.output import Output


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (" S3://b/Key/ ", "s3://b/Key"),
        ("s3a://b/", "s3://b"),
        ("gcs://b/a//../c", "gs://b/a//../c"),
        (Path("gs://b/a"), "gs://b/a"),
        ("s3", Path("s3")),
    ],
)
def test_an_address_is_normalized(argument, expected):
    assert load_options(inputs=[argument], output="out").inputs == (expected,)


@pytest.mark.parametrize("argument", ["s3://", "s3://key:secret@b/a", "gs://b*/a", "s3://host:9000/b", "https://b/a"])
def test_an_invalid_address_is_rejected_without_its_password(argument):
    with pytest.raises(UsageError, match="s3://BUCKET") as error:
        load_options(inputs=["in"], output=argument)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(("scheme", "module", "extra"), [("s3", "boto3", "s3"), ("gs", "google.cloud.storage", "gcs")])
def test_a_missing_extra_is_named(monkeypatch, capsys, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert report.main([f"{scheme}://b/out"]) == 2
    assert f'".[{extra}]"' in capsys.readouterr().err


def test_a_local_run_imports_no_bucket_or_retry_modules(input_directory, output_directory):
    write_files(input_directory, {"a.pdf": make_pdf()})
    flags = "--input", input_directory, "--output", output_directory, "--workers=1"
    process = run_python("-X", "importtime", "-m", "pipelines.ingest", *flags)
    assert process.returncode == 0 and "transforms.filesystems.files" in process.stderr
    assert not any(name in process.stderr for name in ("filesystems.buckets", "boto3", "google.cloud", "tenacity"))


def test_a_migration_is_not_written_to_a_bucket(input_directory, capsys):
    assert migrate.main(["--input", str(input_directory), "--output", "s3://b/out"]) == 2
    assert "not to a bucket" in capsys.readouterr().err


def test_s3_flags_apply_only_during_the_run(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "unrelated token")
    original_environment = dict(os.environ)
    with apply_s3_flags(["--s3_access_key_id", "id", "--s3_secret_access_key=key"]):
        assert (os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SESSION_TOKEN"]) == ("id", "")
    assert dict(os.environ) == original_environment
    with pytest.raises(UsageError, match="together"), apply_s3_flags(["--s3_access_key_id=id"]):
        pass


@pytest.fixture
def temporary_directories(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_scratch_directory_that_others_can_read_is_rejected(temporary_directories):
    scratch.get_user_directory().chmod(0o755)
    with pytest.raises(RunError, match="only you"):
        scratch.get_process_directory()


def test_the_download_cache_is_bounded_and_exists_only_during_a_run(temporary_directories, monkeypatch):
    def download_zeros(path, target, version):
        downloaded_names.append(path.name)
        target.write(bytes(size))
        target.flush()

    def cache_objects(*names):
        """Return the number of objects in the cache afterwards."""
        for name in names:
            download_cache.open_local_copy(BucketPath(f"s3://b/{name}"), ObjectMetadata(name, size, "1")).close()
        return sum(file.stat().st_size for file in scratch.get_user_directory().glob("*/*")) // size

    size, downloaded_names = 200_000, []
    monkeypatch.setattr(BucketPath, "download_to", download_zeros)
    monkeypatch.setattr(download_cache, "MAX_CACHE_BYTES", 2 * size)
    monkeypatch.setattr(download_cache, "_EVICTION_INTERVAL_BYTES", 0)
    assert cache_objects("a") == 0
    download_cache.enable_cache()
    assert cache_objects("a", "a", "b", "c", "c") == 2
    assert downloaded_names == ["a", "a", "b", "c"]
    download_cache.clear_cache()
    assert cache_objects() == 0


def test_the_oldest_index_of_another_output_is_evicted(temporary_directories, monkeypatch):
    monkeypatch.setattr(search_files, "_MAX_OTHER_INDEX_BYTES", 150)
    outputs = [Output(f"s3://b/{name}") for name in "abc"]
    for age, output in zip((30, 20, 10), outputs, strict=True):
        (directory := search_files.make_index_directory(output)).joinpath("part").write_bytes(bytes(100))
        os.utime(directory, (directory.stat().st_mtime - age,) * 2)
    assert [search_files.get_index_directory(output).exists() for output in outputs] == [False, True, True]
