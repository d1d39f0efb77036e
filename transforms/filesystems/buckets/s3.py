"""The client of S3 and S3-compatible servers."""

import contextlib
import functools
import os
import shutil
import threading
from collections.abc import Sequence
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, Any

import boto3
import botocore.session
import urllib3
from boto3.exceptions import S3UploadFailedError
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from schemas.addresses import S3_VARIABLES
from transforms.filesystems.buckets import client
from transforms.filesystems.buckets.client import BucketClient, ListingPage, ObjectMetadata, RequestFailure

_MULTIPART_THRESHOLD_BYTES = 1 << 30  # S3 accepts at most 5 GiB in one request.
_CREDENTIAL_ERROR_CODES = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
_NO_CREDENTIALS = (
    "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, wherever the job runs"
)
_TRANSIENT_CODES = ("RequestTimeout", "ConditionalRequestConflict", "SlowDown", "InternalError", "BadDigest")
_CONNECTION_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    urllib3.exceptions.HTTPError,
)
_SETTINGS = (*S3_VARIABLES.values(), "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE")

_client_lock = threading.Lock()


@functools.lru_cache(4)
def _get_client(*settings: str | None) -> Any:
    """`settings` are only the cache key: boto3 reads them from the environment itself."""
    session = botocore.session.get_session()
    # The default timestamp parser would dominate the cost of a listing.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_timestamp)
    config = Config(
        signature_version=None if session.get_credentials() else UNSIGNED,  # For public buckets.
        retries={"total_max_attempts": 1},
        connect_timeout=client.CONNECT_TIMEOUT_SECONDS,
        read_timeout=client.READ_TIMEOUT_SECONDS,
        max_pool_connections=client.MAX_CONNECTIONS,
        s3={"payload_signing_enabled": False},  # A checksum is still sent.
    )
    try:
        return boto3.Session(botocore_session=session).client("s3", os.environ.get("AWS_REGION") or None, config=config)
    except ValueError:
        message = "The S3 endpoint or region is invalid. An endpoint has the form https://host:port."
        raise client.StorageUnavailableError(message) from None


class S3Client(BucketClient):
    def __init__(self, name: str) -> None:
        super().__init__("s3", name)

    @property
    def _s3(self) -> Any:
        with _client_lock:
            return _get_client(*map(os.environ.get, _SETTINGS))

    def get_metadata(self, key: str) -> ObjectMetadata:
        response = self._s3.head_object(Bucket=self.name, Key=key)
        return ObjectMetadata(key, response["ContentLength"], _get_version(response), response.get("LastModified", 0))

    def list_page(self, prefix: str, shallow: bool, token: str | None, page_size: int) -> ListingPage:
        arguments = _drop_empty_arguments(Delimiter="/" if shallow else None, ContinuationToken=token)
        response = self._s3.list_objects_v2(Bucket=self.name, Prefix=prefix, MaxKeys=page_size, **arguments)
        if "IsTruncated" not in response or (response["IsTruncated"] and not response.get("NextContinuationToken")):
            raise client.StorageUnavailableError(f"Invalid S3 listing of {self.address}. Check the endpoint.")
        objects = [
            ObjectMetadata(entry["Key"], entry["Size"], _get_version(entry), entry.get("LastModified", 0))
            for entry in response.get("Contents", ())
        ]
        objects += (ObjectMetadata(entry["Prefix"]) for entry in response.get("CommonPrefixes", ()))
        return objects, response["NextContinuationToken"] if response["IsTruncated"] else None

    def download_object(self, key: str, target: IO[bytes], byte_range: range | None, version: str | None) -> str:
        range_header = byte_range and f"bytes={byte_range.start}-{byte_range.stop - 1}"
        arguments = _drop_empty_arguments(Range=range_header, IfMatch=version and f'"{version}"')
        response = self._s3.get_object(Bucket=self.name, Key=key, **arguments)
        shutil.copyfileobj(response["Body"], target, 1 << 20)
        return _get_version(response)

    def write_object(self, key: str, content: bytes, if_version: str | None) -> None:
        condition = {"IfMatch": f'"{if_version}"'} if if_version else {"IfNoneMatch": "*"} if if_version == "" else {}
        self._s3.put_object(Bucket=self.name, Key=key, Body=content, **condition)

    def upload_file(self, key: str, file: Path) -> None:
        if file.stat().st_size > _MULTIPART_THRESHOLD_BYTES:
            self._s3.upload_file(str(file), self.name, key)
            return
        with open(file, "rb") as body:
            self._s3.put_object(Bucket=self.name, Key=key, Body=body)

    def copy_object(self, key: str, target_key: str) -> None:
        source = {"Bucket": self.name, "Key": key}
        if self.get_metadata(key).size > _MULTIPART_THRESHOLD_BYTES:
            self._s3.copy(source, self.name, target_key)
        else:
            self._s3.copy_object(CopySource=source, Bucket=self.name, Key=target_key)

    def delete_objects(self, keys: Sequence[str]) -> None:
        request = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        for failed in self._s3.delete_objects(Bucket=self.name, Delete=request).get("Errors", ()):
            if failed.get("Code") != "NoSuchKey":  # The request succeeds even if no key was deleted.
                status = {"HTTPStatusCode": 403 if failed.get("Code") == "AccessDenied" else 500}
                raise exceptions.ClientError({"Error": failed, "ResponseMetadata": status}, "DeleteObjects")

    def classify_error(self, error: BaseException, address: str) -> RequestFailure | None:
        if isinstance(error, S3UploadFailedError) and isinstance(error.__context__, Exception):
            error = error.__context__
        if isinstance(error, exceptions.ClientError):
            code = error.response.get("Error", {}).get("Code", "")
            if code in _CREDENTIAL_ERROR_CODES:
                return client.build_outage_failure(f"The server of {self.address} refuses the credentials ({code}).")
            status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
            if status == 403 and self._s3.meta.config.signature_version is UNSIGNED:
                code = _NO_CREDENTIALS
            failure = client.classify_status(address, status, code)
            return failure._replace(is_transient=failure.is_transient or code in _TRANSIENT_CODES)
        if isinstance(error, _CONNECTION_ERRORS):
            return client.classify_connection_error(self.address, error)
        if isinstance(error, exceptions.PartialCredentialsError):
            return client.build_outage_failure(f"{self.address} cannot be used: {_NO_CREDENTIALS}.")
        if isinstance(error, exceptions.ParamValidationError):
            return client.classify_status(address, 404, "NoSuchBucket")
        if isinstance(error, exceptions.BotoCoreError):
            message = f"Cannot load the AWS settings for {self.address} ({type(error).__name__})."
            return client.build_outage_failure(message, isinstance(error, exceptions.CredentialRetrievalError))
        return None


def _drop_empty_arguments(**arguments: object) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value}


def _parse_timestamp(date: str) -> float:
    """Listings have ISO 8601 dates and headers RFC 5322 dates. Invalid ones, as in Expires, give 0."""
    with contextlib.suppress(ValueError):
        return (datetime.fromisoformat(date) if date[:1].isdigit() else parsedate_to_datetime(date)).timestamp()
    return 0


def _get_version(entry: dict[str, Any]) -> str:
    return str(entry.get("ETag", "")).strip('"')
