"""The validated options behind the flags, the configuration files and the Python API."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, SecretStr, field_validator, model_validator

from schemas.addresses import is_database_url, is_valid_bucket_url, parse_bucket_url
from schemas.extraction import ExtractionOptions, SiteFieldOptions, check_dspace_fields, split_field_names
from schemas.fields import Options, option
from schemas.html import check_encoding
from schemas.publishing import Sinks


def _parse_location(location: object) -> object:
    if not isinstance(location, str | Path):
        return location
    if location == "":
        raise ValueError("the path is empty")
    if address := parse_bucket_url(location):
        if not is_valid_bucket_url(address):  # The message omits the URL, which may contain a secret key.
            raise ValueError("write s3://BUCKET/KEY or gs://BUCKET/KEY, with no host, pattern or password in BUCKET")
        return address
    if isinstance(location, str) and re.match(r"\w+://", location):
        raise ValueError("only local paths, s3://BUCKET and gs://BUCKET can be used, not other addresses")
    return Path(location)


# A URL remains a string, since Path would collapse its slashes.
Location = Annotated[Path | str, BeforeValidator(_parse_location)]


class Override(ExtractionOptions):
    """Options for the files that match one of the patterns. Only explicitly set options apply."""

    pattern: tuple[str, ...] = Field(min_length=1)

    @field_validator("pattern", mode="before")
    @classmethod
    def _parse_patterns(cls, value: object) -> object:
        patterns = [value] if isinstance(value, str) else value
        for pattern in map(str, patterns if isinstance(patterns, list | tuple) else ()):
            if not pattern.strip("./ ") or re.search(r"\\|\{.*,.*\}", pattern):
                raise ValueError(f"{pattern!r} is not a valid pattern. Use /, *, **, ? and [], and a list for several")
        return patterns

    @model_validator(mode="after")
    def _reject_site_options(self) -> Self:
        if site_wide := self.model_fields_set & SiteFieldOptions.model_fields.keys():
            raise ValueError(f"{min(site_wide)} applies to the entire run")
        return self

    @property
    def changes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set - {"pattern"}}


def merge_overrides(options: ExtractionOptions, overrides: Iterable[Override]) -> ExtractionOptions:
    changes = {name: value for override in overrides for name, value in override.changes.items()}
    return options.model_copy(update=changes)


def list_variants(options: ExtractionOptions, overrides: Iterable[Override]) -> list[ExtractionOptions]:
    """Return `options`, and then `options` with each single override."""
    return [options, *(merge_overrides(options, [override]) for override in overrides)]


class PersistedOptions(ExtractionOptions):
    """The options that an output persists once they are set."""

    overrides: tuple[Override, ...] = option((), "options for some files only; later ones take precedence", flag="")
    alerts: Path | None = option(None, "fixed terms to record in the alerts table, one a line", "F")
    publish_fields: tuple[str, ...] = option(
        (), "a column of an input list that serve and the sinks may show", "F", flag="publish-field"
    )

    _split_publish_fields = field_validator("publish_fields")(split_field_names)


class InputOutputOptions(Options, title="input and output"):
    """The options that `ingest` and `migrate` share. A postgresql:// URL in `inputs` is moved to `databases`."""

    inputs: tuple[Location, ...] = option(
        (), "file, directory, glob, zip, tar; DSpace export or dump; s3://, gs://, postgresql://", "PATH", flag="input"
    )
    output: Location = option(..., "a new directory, or an earlier output; for ingest also s3:// or gs://", "DIR")
    databases: tuple[SecretStr, ...] = option((), "postgresql:// addresses", flag="")
    assetstores: dict[NonNegativeInt, Location] = option(
        {}, "the files of a DSpace database; N is the store's number (default: 0)", "[N=]DIR", flag="assetstore"
    )

    @model_validator(mode="before")
    @classmethod
    def _separate_databases(cls, value: Any) -> Any:
        inputs = value.get("inputs") if isinstance(value, dict) else None
        if not isinstance(inputs, list | tuple) or not any(map(is_database_url, inputs)):
            return value
        databases = [*value.get("databases", ()), *filter(is_database_url, inputs)]
        return value | {"inputs": [path for path in inputs if not is_database_url(path)], "databases": databases}

    @field_validator("assetstores", mode="before")
    @classmethod
    def _parse_assetstores(cls, value: object) -> object:
        """On the command line each is DIR, for store 0, or N=DIR."""
        if not isinstance(value, list | tuple):
            return value
        matches = [re.fullmatch(r"(?s)(?:([0-9]+)=)?(.+)", str(location)) for location in value]
        stores = {int(match[1] or 0): match[2] for match in matches if match}
        if len(stores) < len(value):
            raise ValueError("give each store once, as N=DIR")
        return stores


class IngestOptions(InputOutputOptions, PersistedOptions, Sinks, title="the run"):
    """The options of `ingest`, except Beam's.

    `include_closed` is never persisted, so that a run without it leaves no restricted text in the output.
    """

    input_list: Location | None = option(
        None, "text, CSV or Parquet list of paths; other columns give access and metadata", "F"
    )
    config: Path | None = option(None, "a TOML file of options, with overrides by file pattern", "F")
    tika_config: Path | None = option(None, "a tika-config.xml", "F")
    boilerpipe_config: Path | None = option(None, "a configuration of SMILA's BoilerpipePipelet", "F")
    forget: tuple[str, ...] = option((), "reset a persisted option to its default", "OPTION")
    sample: PositiveInt | None = option(None, "try N random files, and project the time and size for all", "N")
    prune: bool = option(False, "also remove documents whose file was deleted from the inputs")
    force: bool = option(False, "extract the inputs again even if they have not changed")
    include_closed: bool = option(False, "also extract restricted files; a run without it removes their text")
    strict: bool = option(False, "exit 3 if any document is partial or failed, or a sink rejects a row")
    workers: PositiveInt | None = option(None, "worker processes (default: one for each usable core)", "N")
    runner: str = option("DirectRunner", "Beam runner; unless named, a small job runs without Beam", "NAME")


class MigrateOptions(InputOutputOptions, SiteFieldOptions, title="the migration"):
    """The options of `migrate`."""

    format: Literal["xlsx", "csv", "workbench"] = option("xlsx", "one workbook; files for Migrate; for Workbench")
    copy_files: bool = option(False, "copy the files out under safe, unique names; workbench always does")
    default_encoding: str | None = option(None, "of a sheet or a package's text file without a byte order mark", "NAME")
    strict: bool = option(False, "exit 3 if any item or file has a problem")

    _check_encoding = field_validator("default_encoding")(check_encoding)
    _check_hide_fields = field_validator("hide_fields")(check_dspace_fields)

    @field_validator("output", mode="before")
    @classmethod
    def _require_local_output(cls, location: object) -> object:
        if isinstance(output := _parse_location(location), str):
            raise ValueError("a migration is written to a local directory, not to a bucket")
        return output
