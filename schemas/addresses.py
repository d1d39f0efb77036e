"""Parse bucket and database URLs, and redact their credentials."""

import os
import re

# From each Beam flag to the equivalent environment variable of boto3.
S3_VARIABLES = {
    "s3_endpoint_url": "AWS_ENDPOINT_URL_S3",
    "s3_region_name": "AWS_REGION",
    "s3_access_key_id": "AWS_ACCESS_KEY_ID",
    "s3_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "s3_session_token": "AWS_SESSION_TOKEN",
    "s3_verify": "AWS_CA_BUNDLE",
}

_TRAILING_CHARACTERS = "/ \t\r\n"
_BUCKET = re.compile(r"(?is)\s*(s3a?|gc?s)://?([^/].*)")
_DATABASE = re.compile(r"(?i)postgres(ql)?://")
# Match up to the last @, since passwords often contain unescaped characters.
_PASSWORD = re.compile(r"(?i)(postgres(?:ql)?:/{1,2}[^:/\s]*):.*(?=@)")
_WEB_PASSWORD = re.compile(r"(?i)(https?:/{1,2}[^:/\s]*):(?![0-9]+/)\S*(?=@)")
_BUCKET_KEYS = re.compile(r"(?i)((?:s3a?|gc?s)://)[^:/\s]*:\S*@")
_PASSWORD_SETTING = re.compile(r"(?i)(?<=[?&])password=[^&]*&?")
# A directory that contains one of these files is an output, and is never read as an input.
MARKER, MIGRATION_MARKER = "_pagequarry.json", "_migration.json"


def is_bucket_path(path: str) -> bool:
    """`path` must already be normalized by `parse_bucket_url`."""
    return path.startswith(("s3://", "gs://"))


def parse_bucket_url(location: str | os.PathLike[str]) -> str | None:
    """Return the normalized URL, or None for a local path. Accepts a single slash, which `pathlib` produces."""
    if not (match := _BUCKET.fullmatch(os.fspath(location))):
        return None
    return f"{'s3' if match[1][0] in 'sS' else 'gs'}://{match[2].rstrip(_TRAILING_CHARACTERS)}"


def is_valid_bucket_url(url: str) -> bool:
    """An object key must be valid Unicode, unlike a local file name."""
    return re.fullmatch(r"..://[\w.-]+(/[^\ud800-\udfff]*)?", url) is not None


def is_database_url(location: object) -> bool:
    return isinstance(location, str) and _DATABASE.match(location) is not None


def redact_password(text: str) -> str:
    """Remove the credentials from every URL in `text`."""
    text = _BUCKET_KEYS.sub(r"\1", _PASSWORD_SETTING.sub("", text))
    return _PASSWORD.sub(r"\1", _WEB_PASSWORD.sub(r"\1", text))
