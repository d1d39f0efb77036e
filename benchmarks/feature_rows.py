"""The rows of an output, grouped by document."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

_Row = dict[str, Any]


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


@dataclass
class DocumentRows:
    document: _Row
    tables: defaultdict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    children: list[DocumentRows] = field(default_factory=list)

    def get_values(self, table: str, *columns: str) -> list[Any]:
        tuples = [tuple(row[column] for column in columns) for row in self.tables[table]]
        return tuples if len(columns) > 1 else [value for (value,) in tuples]

    def get_extras(self, kind: str, column: str = "text") -> list[Any]:
        return [row[column] for row in self.tables["extras"] if row["kind"] == kind]

    def get_metadata(self, *names: str) -> list[Any]:
        """Return the value of each of `names`: a column of `documents`, a metadata field or an XMP field."""
        pairs = (*self.document["metadata"], *(self.document["xmp"] or ()))
        fields = {pair["field"]: pair["value"] for pair in pairs} | self.document
        return [fields.get(name) for name in names]

    def get_text(self) -> str:
        return collapse_whitespace(" ".join(self.get_values("pages", "text")))

    def get_text_with_extras(self) -> str:
        return " ".join(filter(None, (self.get_text(), *self.get_values("extras", "text"))))

    def get_text_with_attachments(self) -> str:
        attachment_texts = (f"{child.document['filename']} {child.get_text()}" for child in self.children)
        return " ".join((self.get_text(), *attachment_texts))


def read_rows_by_file(output: Path) -> dict[str, DocumentRows]:
    documents = {row["doc_id"]: DocumentRows(row) for row in pq.read_table(output / "documents").to_pylist()}
    for table in ("pages", "images", "extras", "errors", "tables"):
        for row in pq.read_table(output / table).to_pylist() if (output / table).exists() else ():
            documents[row["doc_id"]].tables[table].append(row)
    for rows in documents.values():
        if parent := rows.document["parent_doc_id"]:
            documents[parent].children.append(rows)
    return {rows.document["filename"]: rows for rows in documents.values() if not rows.document["parent_doc_id"]}
