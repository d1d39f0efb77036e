"""The output's README.md: a dataset card, which declares the tables to Hugging Face `datasets`.

It contains only table names, column names and row counts, and no input path or document text.
"""

from collections.abc import Mapping

from schemas.sources import compute_hash
from schemas.tables import FORMAT_VERSION, TABLES
from transforms.filesystems.files import StoragePath, map_io, read_json, write_json, write_text
from transforms.store.output import Output
from transforms.store.parquet import DamagedFileError, read_row_count

_ROW_DESCRIPTIONS = {spec.name: spec.row_description for spec in reversed(TABLES.values()) if spec.row_description}

# `datasets` uses this as its cache key, so the revision must change with the files.
_CONFIG_TEMPLATE = """\
- config_name: {table}
  description: Revision {revision}
  default: {is_default}
  data_files:
  - split: train
    path: {table}/*.parquet"""

_CARD_TEMPLATE = """\
---
pretty_name: Documents extracted by Pagequarry
tags:
- pagequarry
configs:
{configs}
---

# Documents extracted by Pagequarry

Parquet tables in format {format}. Pagequarry writes this file anew at each commit, so edit only a copy.

```python
from datasets import load_dataset

pages = load_dataset("path/to/this/directory", "{default}", split="train")
```

| Table | One row for each | Rows | Columns |
|---|---|---|---|
{rows}

`datasets` cannot load a table that has no rows, so only the others are offered to it.

Tables join on `doc_id`, and on `page_number`, which counts from 1. Every box is `x0, top, x1, bottom` in points, from
the top left of the page as a viewer shows it. `text[start:end]` is a word, and `text[body_start:body_end]` is the page
without its running header and footer.

## Before you share it

The documents keep their own licences. Only rows whose `access` is `public` are known to be open to all. The columns
`source` and `export`, and the files whose names start with `_`, hold the addresses of the inputs.
"""


def write_dataset_card(output: Output) -> None:
    """Shards are immutable, so their row counts are cached by name."""
    cached_counts = read_json(output.row_counts) or {}

    def count_shard_rows(table: str) -> dict[str, int]:
        table_counts = cached_counts.get(table, {})
        return {
            shard: table_counts.get(shard) or _count_rows(output.get_shard_path(table, shard))
            for shard in output.list_shards(table)
        }

    counts = dict(zip(_ROW_DESCRIPTIONS, map_io(output.root, count_shard_rows, _ROW_DESCRIPTIONS), strict=True))
    if counts != cached_counts or not output.dataset_card.exists():
        write_text(output.dataset_card, _render_card(counts))
        write_json(output.row_counts, counts)


def _count_rows(path: StoragePath) -> int:
    try:
        return read_row_count(path)
    except DamagedFileError:  # The commit must end before the next run can repair the file.
        return 0


def _render_card(counts: Mapping[str, Mapping[str, int]]) -> str:
    rows = (
        f"| `{table}` | {description} | {sum(counts[table].values()):,} | {', '.join(TABLES[table].schema.names)} |"
        for table, description in _ROW_DESCRIPTIONS.items()
    )
    # Without any config, `datasets` would load all files as one table.
    nonempty_tables = [table for table in _ROW_DESCRIPTIONS if counts[table]] or ["documents"]
    default = "pages" if "pages" in nonempty_tables else nonempty_tables[0]
    configs = "\n".join(
        _CONFIG_TEMPLATE.format(
            table=table, revision=compute_hash(*counts[table]), is_default=str(table == default).lower()
        )
        for table in nonempty_tables
    )
    return _CARD_TEMPLATE.format(configs=configs, format=FORMAT_VERSION, default=default, rows="\n".join(rows))
