"""The options and results of publishing to Solr and HBase."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import NonNegativeInt, PositiveFloat, SecretStr, field_validator, model_validator

from schemas.codes import RunError
from schemas.fields import Options, get_flag, option

PUBLISHED_FILE = "_published.json"


class Sinks(Options, title="publishing"):
    """The options that `publish` and `ingest` share. They are not persisted in the output."""

    solr: SecretStr | None = option(None, "publish to this collection, as in http://localhost:8983/solr/pages", "URL")
    hbase: str | None = option(None, "publish through this Thrift server", "HOST:PORT")
    assume_public: bool = option(False, "also publish files whose export did not say who may read them")
    dry_run: bool = option(False, "change nothing in Solr or HBase, and show what would be sent and removed")
    solr_collection: str | None = option(None, "the collection or core, if the URL ends at /solr", "NAME", hidden=True)
    solr_fields: dict[str, str] = option(
        {}, "rename a field, leave it out (OURS=), or add metadata.FIELD", "OURS=YOURS", flag="solr-field", hidden=True
    )
    hbase_table: str = option("pagequarry", "TABLE or NAMESPACE:TABLE", "NAME", hidden=True)
    hbase_family: str = option("d", "the column family", "NAME", hidden=True)
    hbase_transport: Literal["buffered", "framed"] = option("buffered", "as the server was started", hidden=True)
    hbase_protocol: Literal["binary", "compact"] = option("binary", "as the server was started", hidden=True)
    hbase_cell_bytes: int = option(10 << 20, "the server's limit on a cell", "N", hidden=True, ge=1 << 14)
    sink_timeout: PositiveFloat = option(
        30, "seconds to wait for an answer of Solr or HBase", "S", hidden=True, le=86400
    )
    sink_retries: NonNegativeInt = option(5, "how often a request to them is sent again", "N", hidden=True)

    @property
    def has_sinks(self) -> bool:
        return self.solr is not None or self.hbase is not None

    @field_validator("solr_fields", mode="before")
    @classmethod
    def _parse_field_pairs(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            return value
        pairs = [str(pair).rpartition("=") for pair in value]
        names = {default_name.strip(): schema_name.strip() for default_name, _, schema_name in pairs if default_name}
        if len(names) < len(pairs):
            raise ValueError("give each field once, as OURS=YOURS")
        return names

    @model_validator(mode="after")
    def _check_required_sinks(self) -> Self:
        for name, field in Sinks.model_fields.items():
            required_sinks = [sink for sink in ("solr", "hbase") if name.startswith(sink)] or ["solr", "hbase"]
            is_given = getattr(self, name) != field.default and name != "assume_public"
            if is_given and all(getattr(self, sink) is None for sink in required_sinks):
                raise ValueError(f"--{get_flag(name, field)} needs --{' or --'.join(required_sinks)}.")
        return self


class Rejection(NamedTuple):
    """A row that the server rejected. `key` is its id in Solr, or its row key in HBase."""

    key: str
    filename: str
    reason: str


class Change(NamedTuple):
    """A planned change to one document in a dry run. `filename` is empty if the tables no longer contain it."""

    action: Literal["send", "remove"]
    doc_id: str
    filename: str
    row_count: int


class Outcome(NamedTuple):
    """The result for one sink. Only a dry run has `changes` and an `example` row.

    `sent`, `unchanged` and `removed` count rows. `unknown` counts the documents that require `assume_public`.
    """

    sink: str
    sent: int = 0
    unchanged: int = 0
    removed: int = 0
    unknown: int = 0
    rejected: tuple[Rejection, ...] = ()
    failure: str = ""
    changes: tuple[Change, ...] = ()
    example: dict[str, Any] | None = None


class Publication(NamedTuple):
    """`stale_counts` has the number of restricted or removed documents in each sink that still stores some."""

    outcomes: tuple[Outcome, ...] = ()
    stale_counts: tuple[tuple[str, int], ...] = ()
    is_dry_run: bool = False

    @property
    def has_rejections(self) -> bool:
        return any(outcome.rejected for outcome in self.outcomes)

    def raise_failures(self) -> None:
        if failures := [f"{outcome.sink}: {outcome.failure}" for outcome in self.outcomes if outcome.failure]:
            raise RunError("\n".join([*failures, "The Parquet tables are intact."]))
