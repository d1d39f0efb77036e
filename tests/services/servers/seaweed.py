"""SeaweedFS, as a real S3 server."""

import contextlib
import os
import socket
from pathlib import Path
from typing import NamedTuple

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.services.servers.programs import install_conda_package, is_listening, run_server

_PORTS = [f"{part}port{kind}" for part in ("master.", "volume.", "filer.", "s3.") for kind in ("", ".grpc")]


class S3Server(NamedTuple):
    endpoint: str
    key_id: str = "pagequarry-test-key"
    secret: str = "pagequarry-test-secret"

    @property
    def environment(self):
        """The environment variables that configure an S3 client for this server."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def create_client(self):
        # Just after startup, the server may drop concurrent requests.
        config = Config(retries={"total_max_attempts": 4, "mode": "standard"}, read_timeout=30)
        keys = {"aws_access_key_id": self.key_id, "aws_secret_access_key": self.secret}
        return boto3.Session(region_name="us-east-1", **keys).client("s3", endpoint_url=self.endpoint, config=config)


@contextlib.contextmanager
def run_seaweed(directory, bucket="quarry"):
    """Yield a server with one empty bucket. Its data and log are stored in `directory`."""
    data = Path(directory, "seaweed")
    data.mkdir(parents=True)
    with contextlib.ExitStack() as stack:  # Bind all ports simultaneously, so that they are distinct.
        ports = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}
    server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")
    client = server.create_client()

    def can_store_objects():
        if not is_listening(ports["s3.port"]):
            return False
        with contextlib.suppress(BotoCoreError, ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=bucket)
            client.put_object(Bucket=bucket, Key="ready", Body=b"x" * 4096)
            return client.delete_object(Bucket=bucket, Key="ready")
        return False

    command = [install_conda_package("seaweedfs") / "bin/weed", "server", f"-dir={data}", "-ip=127.0.0.1"]
    command += ["-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]
    command += ["-s3", "-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    with run_server(
        command, Path(directory, "seaweed.log"), can_store_objects, env=os.environ | server.environment, cwd=data
    ):
        yield server
