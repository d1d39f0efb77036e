"""The Solr sink: one Solr document for each page and each image."""

import functools
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from schemas.publishing import Sinks
from schemas.search import Record
from transforms.sinks import solr_fields
from transforms.sinks.contents import Contents, Page
from transforms.sinks.sink import HEX_DIGITS, Fingerprint, ImageReader, Row, RowRejectedError, SinkEntry, SinkError
from transforms.sinks.solr_client import SolrClient
from transforms.sinks.solr_fields import FINGERPRINT_FIELD

_FACET_LIMIT = 50_000


class Solr:
    def __init__(self, options: Sinks) -> None:
        self.client = SolrClient(options)
        self.name = f"Solr at {self.client.url}"
        self._names = solr_fields.resolve_field_names(options.solr_fields)
        self._definitions = solr_fields.build_definitions(self._names)

    def get_layout(self) -> object:
        return sorted(self._names.items())

    def build_document_fields(self, record: Record) -> dict[str, Any]:
        fields = solr_fields.build_document_fields(record, self._names)
        lists_to_join = (name for name in self._single_valued if isinstance(fields.get(name), list))
        return fields | {name: "; ".join(fields[name]) for name in lists_to_join}

    def list_entries(self, doc_id: str, contents: Contents) -> list[SinkEntry]:
        pages = [SinkEntry(f"{doc_id}-p{page.number}", page.number, page) for page in contents.pages]
        return pages + [SinkEntry(f"{doc_id}-i{image.number}", image.pages[0], image) for image in contents.images]

    def build_fields(self, document_fields: dict[str, Any], entry: SinkEntry, fingerprint: str) -> dict[str, Any]:
        content = entry.content
        entry_fields: dict[str, Any] = {"kind": "page", "page_number": entry.page_number, "text": content.text}
        if isinstance(content, Page):
            entry_fields["text_source"] = content.text_source
        else:
            entry_fields |= {"kind": "image", "image_number": content.number, "page_numbers": content.pages}
            entry_fields |= {name: getattr(content, name) for name in ("image_id", "format", "width_px", "height_px")}
        renamed_fields = solr_fields.rename_fields(entry_fields, self._names)
        return {self._unique_key: entry.key, FINGERPRINT_FIELD: fingerprint, **document_fields, **renamed_fields}

    def encode_row(self, entry: SinkEntry, fields: dict[str, Any], read_image: ImageReader) -> tuple[int, Any]:
        body = to_json(fields)
        return len(body) + 1, body

    def count_fingerprints(self) -> dict[str, int]:
        return self._count_prefix("") if FINGERPRINT_FIELD in self._schema else {}

    def list_keys(self, fingerprints: Sequence[Fingerprint]) -> set[str]:
        return set(self._count_values(self._unique_key, _build_terms_query(fingerprints), limit=-1, method="dvhash"))

    def delete_rows(self, fingerprints: Sequence[Fingerprint]) -> None:
        self.client.send_request("update", to_json({"delete": {"query": _build_terms_query(fingerprints)}}))

    def prepare_schema(self) -> None:
        if missing := self._list_missing_fields():
            del self._schema
            try:
                self.client.send_request("schema", to_json({"add-field": missing}), updateTimeoutSecs=20)
            except RowRejectedError as error:
                # Another output, or an attempt that timed out, may have just added the fields.
                if missing := self._list_missing_fields():
                    names = " ".join(field["name"] for field in missing)
                    raise SinkError(f"Add these fields, or use --solr-field: {names}. {error}") from None
        field = self._schema[FINGERPRINT_FIELD]
        # Otherwise the facet on fingerprints would be empty, without an error.
        if field.get("tokenized") or not (field.get("indexed") and any(map(field.get, ("docValues", "uninvertible")))):
            raise SinkError(f"The field {FINGERPRINT_FIELD} must be an indexed string, with docValues.")

    def put_rows(self, rows: Sequence[Row]) -> None:
        # Without maxErrors, a tolerant update chain would drop a bad document and return 200.
        self.client.send_request("update", b"[%b]" % b",".join(row.body for row in rows), maxErrors=0)

    def commit_changes(self) -> None:
        self.client.send_request("update", b'{"commit":{}}')

    @functools.cached_property
    def _unique_key(self) -> str:
        if not (key := self.client.send_request("schema/uniquekey").get("uniqueKey")) or key in self._definitions:
            raise SinkError("The schema needs a uniqueKey whose name differs from those of the published fields.")
        return str(key)

    @functools.cached_property
    def _single_valued(self) -> list[str]:
        return [name for name, field in self._schema.items() if not field.get("multiValued")]

    @functools.cached_property
    def _schema(self) -> dict[str, dict[str, Any]]:
        """The published fields that exist in Solr's schema, including matches of dynamic fields other than `*`."""
        response = self.client.send_request(
            "schema/fields", fl=",".join(self._definitions), includeDynamic=True, showDefaults=True
        )
        if "fields" not in response:
            raise SinkError(f"Unexpected response from {self.client.url}/schema/fields. Check --solr.")
        return {field["name"]: field for field in response["fields"] if field.get("dynamicBase") != "*"}

    def _list_missing_fields(self) -> list[dict[str, Any]]:
        return [field for name, field in self._definitions.items() if name not in self._schema]

    def _count_prefix(self, prefix: str) -> dict[str, int]:
        """Count the fingerprints that start with `prefix`, recursing on longer prefixes above `_FACET_LIMIT`."""
        counts = self._count_values(FINGERPRINT_FIELD, "*:*", prefix=prefix, limit=_FACET_LIMIT)
        if len(counts) == _FACET_LIMIT:
            for digit in HEX_DIGITS:
                counts |= self._count_prefix(prefix + digit)
        return counts

    def _count_values(self, field: str, query: str, **settings: object) -> dict[str, int]:
        """Facet on `field`. The facet has a separate domain, so default filters of /select cannot hide rows."""
        facet = {"type": "terms", "field": field, "sort": "index", "domain": {"query": query}} | settings
        parameters = {"q": "-*:*", "defType": "lucene", "rows": 0, "group": False}
        parameters |= {"shards.tolerant": False, "timeAllowed": -1}  # Disable partial results.
        response = self.client.send_request("select", to_json({"params": parameters, "facet": {"values": facet}}))
        if response.get("responseHeader", {}).get("partialResults") or "values" not in response.get("facets", ()):
            raise SinkError(f"The listing of the field {field} is incomplete. /select must support facets.")
        return {bucket["val"]: bucket["count"] for bucket in response["facets"]["values"]["buckets"]}


def _build_terms_query(fingerprints: Sequence[Fingerprint]) -> str:
    return f"{{!terms f={FINGERPRINT_FIELD}}}{','.join(map(str, fingerprints))}"
