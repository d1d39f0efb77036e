import itertools
import json
import os
import threading

import pytest

from pipelines import ingest, report
from schemas.codes import RunError, UsageError
from tests.services.servers.programs import find_free_port
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python
from tests.support.tables import assert_consistent, dump_output, read_statuses, read_texts

KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


def test_transient_errors_are_retried(run_ingest, bucket):
    faults, seen, lock = itertools.cycle([503, "no response", "truncated response", 429, 500]), set(), threading.Lock()

    def fail_first_request(request):
        """Fail each method on each object once, in some cases after the server has executed the request."""
        with lock:
            if (kind := (request.method, request.path, "_lease" in request.path and request.body)) not in seen:
                seen.add(kind)
                return next(faults)
        return None

    bucket.put_objects({"in/a.pdf": make_pdf("a", 2, images={1: [1]}, image_side=400), "in/b.pdf": make_pdf("b")})
    bucket.relay.fault = fail_first_request
    run_ingest(bucket / "in", bucket / "out")
    assert len(seen) > 30
    assert_consistent(copy := bucket.download_directory("out"))
    assert read_texts(copy) == ["a page 1", "a page 2", "b page 1"]


def test_a_forbidden_object_does_not_affect_other_objects(run_ingest, bucket, output_directory):
    bucket.put_objects({"in/a.pdf": make_pdf("a"), "in/b.pdf": make_pdf("b")})
    bucket.relay.fault = lambda request: 403 if "b.pdf" in request.path else None
    run_ingest(bucket / "in", output_directory)
    assert read_statuses(output_directory, bucket / "in") == {"a.pdf": "ok", "b.pdf": "unreadable"}


def test_a_failed_upload_publishes_nothing_and_the_next_run_resumes(run_ingest, s3):
    s3.put_objects({"in/a.pdf": make_pdf("a", 3)})
    s3.relay.fault = lambda request: 403 if request.method == "PUT" and "_pending/pages" in request.path else None
    with pytest.raises(RunError, match="denies access"):
        run_ingest(s3 / "in", s3 / "out")
    assert read_statuses(s3.download_directory("out"), s3 / "in") == {}
    s3.relay.reset()
    assert run_ingest(s3 / "in", s3 / "out").resumed_pages == 3
    assert len(read_texts(s3.download_directory("out"))) == 3


def capture_usage_error(capsys, source, output, *flags):
    assert ingest.main(["--input", str(source), "--output", str(output), "--ocr=never", *flags]) == 2
    return capsys.readouterr().err


def test_invalid_locations_are_usage_errors(run_ingest, bucket, input_directory, output_directory, capsys):
    write_files(input_directory, {"a.pdf": make_pdf()})
    bucket.put_objects({"taken/mine.txt": b"mine", "empty/": b""})
    absent = f"{bucket.bucket}-absent/x"
    assert "no such bucket" in capture_usage_error(capsys, absent, output_directory)
    assert "no such bucket" in capture_usage_error(capsys, input_directory, absent)
    assert "matches no file" in capture_usage_error(capsys, bucket / "take", output_directory)
    assert "matches no file" in capture_usage_error(capsys, bucket / "empty/", output_directory)
    assert "did not write" in capture_usage_error(capsys, input_directory, bucket / "taken")
    assert "doubled slash" in capture_usage_error(capsys, input_directory, bucket / "a//out")
    assert report.main([bucket / "taken"]) == 2
    bucket.relay.fault = lambda request: None if request.method in ("GET", "HEAD") else 403
    assert "denies access" in capture_usage_error(capsys, input_directory, bucket / "out")
    assert not output_directory.exists()


def test_invalid_settings_are_reported_without_secrets(
    run_ingest, s3, input_directory, capsys, monkeypatch, short_retry_delays
):
    write_files(input_directory, {"a.pdf": make_pdf()})
    keys = f"--s3_access_key_id={os.environ[KEYS[0]]}", "--s3_secret_access_key=wrong-secret"
    message = capture_usage_error(capsys, input_directory, s3 / "out", *keys)
    assert "refuses the credentials" in message and "wrong-secret" not in message
    closed_port = f"--s3_endpoint_url=http://127.0.0.1:{find_free_port()}"
    assert "cannot be reached" in capture_usage_error(capsys, input_directory, s3 / "out", closed_port)
    assert "endpoint" in capture_usage_error(capsys, input_directory, s3 / "out", "--s3_endpoint_url=no scheme")
    for name in KEYS:
        monkeypatch.delenv(name)
    assert "no credentials" in capture_usage_error(capsys, input_directory, s3 / "out")


def test_a_public_bucket_is_read_without_credentials(servers, s3, output_directory, monkeypatch):
    s3.put_objects({"open/a.pdf": make_pdf("a"), "private/b.pdf": make_pdf("b")})
    name = s3.bucket.removeprefix("s3://")
    locations = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{(s3 / 'open').removeprefix('s3://')}*"]
    grant = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": locations}
    client = servers["s3"][1]
    client.put_bucket_policy(Bucket=name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [grant]}))
    for variable in KEYS:
        monkeypatch.delenv(variable)
    try:
        result = run_python(
            "-m", "pipelines.ingest", "--input", s3 / "open", "--output", output_directory, "--ocr=never", "--workers=1"
        )
        assert result.returncode == 0, result.stderr
        assert read_texts(output_directory) == ["a page 1"]
        with pytest.raises(UsageError, match="no credentials"):
            report.report(s3 / "private")
    finally:
        client.delete_bucket_policy(Bucket=name)


@pytest.mark.parametrize("origin", ["flags", "files"])
def test_credentials_are_passed_to_workers_but_not_logged_or_stored(s3, tmp_path, origin):
    s3.put_objects({"in/a.pdf": make_pdf("a")})
    environment = dict(os.environ)
    key_id, secret, endpoint = (environment.pop(name) for name in (*KEYS, "AWS_ENDPOINT_URL"))
    flags = ["--s3_endpoint_url", endpoint, f"--s3_access_key_id={key_id}", f"--s3_secret_access_key={secret}"]
    if origin == "files":
        profile = f"[profile work]\nendpoint_url={endpoint}\naws_access_key_id={key_id}\naws_secret_access_key={secret}"
        write_files(tmp_path, {"config": profile.encode()})
        flags, environment = [], environment | {"AWS_PROFILE": "work", "AWS_CONFIG_FILE": str(tmp_path / "config")}
    locations = "--input", s3 / "in", "--output", s3 / "out"
    result = run_python("-m", "pipelines.ingest", *locations, "--ocr=never", "--workers=1", *flags, env=environment)
    assert result.returncode == 0, result.stderr
    assert read_texts(copy := s3.download_directory("out")) == ["a page 1"]
    assert secret not in result.stdout + result.stderr + dump_output(copy)
