"""s3:// is SeaweedFS, and gs:// is fake-gcs-server. The product connects through a relay that injects faults."""

import contextlib
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from tests.services.servers.fake_gcs import run_fake_gcs
from tests.services.servers.relay import run_relay
from tests.services.servers.seaweed import run_seaweed
from tests.support.files import write_files

BUCKET = "quarry"


class Prefix:
    """A unique key prefix, accessed directly rather than through the product or the relay."""

    def __init__(self, scheme, client, relay, directory):
        self.relay, self._client, self._directory = relay, client, directory
        self._key = f"{uuid.uuid4().hex}/"
        self.bucket = f"{scheme}://{BUCKET}"
        relay.reset()

    def __truediv__(self, name):
        return f"{self.bucket}/{self._key}{name}"

    def put_objects(self, files):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda name: self._put_object(self._key + name, files[name]), files))

    def download_directory(self, name):
        """Copy the objects under `name` to a new local directory, and return it."""
        key_prefix = f"{self._key}{name}/"
        files = {
            key.removeprefix(key_prefix): self._get_object(key)
            for key in self._list_keys(key_prefix)
            if not key.endswith("/")
        }
        return write_files(self._directory / uuid.uuid4().hex, files)

    def list_names(self, name):
        return sorted(key.rpartition("/")[2] for key in self._list_keys(f"{self._key}{name}/") if not key.endswith("/"))


class S3Prefix(Prefix):
    def _put_object(self, key, content):
        self._client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def _get_object(self, key):
        return self._client.get_object(Bucket=BUCKET, Key=key)["Body"].read()

    def _list_keys(self, key_prefix):
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=key_prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", ())]

    def delete_object(self, name):
        self._client.delete_object(Bucket=BUCKET, Key=self._key + name)


class GcsPrefix(Prefix):
    def _put_object(self, key, content):
        self._client.blob(key).upload_from_string(content)

    def _get_object(self, key):
        return self._client.blob(key).download_as_bytes()

    def _list_keys(self, key_prefix):
        return [blob.name for blob in self._client.list_blobs(prefix=key_prefix)]

    def delete_object(self, name):
        self._client.delete_blob(self._key + name)


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        s3 = stack.enter_context(run_seaweed(directory, BUCKET))
        gcs = stack.enter_context(run_fake_gcs(directory, BUCKET))
        s3_relay, gcs_relay = stack.enter_context(run_relay(s3.endpoint)), stack.enter_context(run_relay(gcs))
        google = storage.Client("test", AnonymousCredentials(), client_options={"api_endpoint": gcs}).bucket(BUCKET)
        (local := directory / "local").mkdir()
        settings = {"AWS_ENDPOINT_URL": s3_relay.endpoint, "STORAGE_EMULATOR_HOST": gcs_relay.endpoint}
        settings |= {"TMPDIR": local, "XDG_CACHE_HOME": local}
        settings |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), directory / "absent")
        for name, value in (s3.environment | settings).items():
            patch.setenv(name, str(value))
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setattr(tempfile, "tempdir", str(local))
        yield {"s3": (S3Prefix, s3.create_client(), s3_relay), "gs": (GcsPrefix, google, gcs_relay), "local": local}


def _create_prefix(servers, scheme, directory):
    prefix_class, client, relay = servers[scheme]
    return prefix_class(scheme, client, relay, directory)


@pytest.fixture(params=["s3", "gs"])
def bucket(request, servers, tmp_path):
    return _create_prefix(servers, request.param, tmp_path)


@pytest.fixture
def s3(servers, tmp_path):
    return _create_prefix(servers, "s3", tmp_path)


@pytest.fixture
def temporary_directory(servers):
    """The directory of the product's temporary files and caches."""
    return servers["local"]


@pytest.fixture(scope="package")
def run_ingest(servers):
    """Overrides the shared fixture, so that workers start after the endpoints are set in the environment."""
    from tests.support.running import WORKERS, ingest_in_process
    from transforms.workers.pool import manage_pools

    with manage_pools(WORKERS, should_prestart=True):
        yield ingest_in_process


@pytest.fixture
def short_retry_delays(monkeypatch):
    monkeypatch.setattr("transforms.filesystems.buckets.client._INITIAL_RETRY_DELAY_SECONDS", 0)
