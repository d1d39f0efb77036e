"""A substitute for the entry point of Beam's Python image, a Go program that is distributed only in the image.

It fetches the job's artifacts from the runner, installs the wheels among them, and executes the SDK worker.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
from apache_beam.portability.api import beam_artifact_api_pb2 as artifacts
from apache_beam.portability.api import beam_artifact_api_pb2_grpc as artifact_service
from apache_beam.portability.api import beam_provision_api_pb2 as provision
from apache_beam.portability.api import beam_provision_api_pb2_grpc as provision_service
from apache_beam.portability.api import beam_runner_api_pb2 as model
from google.protobuf import json_format


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--id")
    parser.add_argument("--provision_endpoint")
    arguments = parser.parse_known_args()[0]
    identity = [("worker_id", arguments.id)]
    provider = provision_service.ProvisionServiceStub(grpc.insecure_channel(arguments.provision_endpoint))
    job = provider.GetProvisionInfo(provision.GetProvisionInfoRequest(), metadata=identity).info
    store = artifact_service.ArtifactRetrievalServiceStub(grpc.insecure_channel(job.artifact_endpoint.url))
    os.chdir(tempfile.mkdtemp(prefix="worker-"))
    for artifact in job.dependencies:
        file = Path(model.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name)
        if file.suffix == ".whl":
            parts = store.GetArtifact(artifacts.GetArtifactRequest(artifact=artifact), metadata=identity)
            file.write_bytes(b"".join(part.data for part in parts))
            install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--target=installed", file]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    environment_variables = {
        "PYTHONPATH": os.path.abspath("installed"),
        "WORKER_ID": arguments.id,
        "PIPELINE_OPTIONS": json_format.MessageToJson(job.pipeline_options),
        "CONTROL_API_SERVICE_DESCRIPTOR": f'url: "{job.control_endpoint.url}"',
    }
    command = [sys.executable, "-m", "apache_beam.runners.worker.sdk_worker_main"]
    os.execve(sys.executable, command, os.environ | environment_variables)


if __name__ == "__main__":
    main()
