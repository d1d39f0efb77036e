"""One sheet for Islandora Workbench, in the fields of the Islandora Starter Site, with its configuration."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

from transforms.dspace.fields import get_title
from transforms.dspace.model import Item, Record, Value, get_first_value
from transforms.migration.content_sheets import sort_communities
from transforms.migration.dataset import MAX_TITLE_LENGTH, Dataset, Sheet, get_label, truncate_title
from transforms.migration.drupal import write_yaml
from transforms.migration.files import FILES_DIRECTORY, FileTransfer, StorageArea, is_published
from transforms.migration.writers import WORKBENCH

_IMPORTED = (
    "id parent_id field_weight title file checksum published field_model url_alias field_full_title "
    "field_identifier field_linked_agent field_edtf_date_issued field_abstract field_subject"
)
_IGNORED = ("access", "embargo_until", "other_parent_ids")
_RELATORS = {"author": "aut", "advisor": "ths", "editor": "edt", "illustrator": "ill"}
_MODELS = {"application/pdf": "Digital Document", "image": "Image", "audio": "Audio", "video": "Video"}

_Row = dict[str, object]


def build_workbench_sheet(dataset: Dataset) -> Sheet:
    header = (*_IMPORTED.split(), *_IGNORED, *dataset.columns)
    return Sheet(WORKBENCH, header, ([row.get(column) for column in header] for row in _build_rows(dataset)))


def write_configuration(dataset: Dataset, directory: Path, output: Path) -> None:
    settings = {
        "task": "create",
        "host": "https://islandora.example.org",
        "username": "admin",
        "input_dir": str(output),
        "input_csv": f"{WORKBENCH}.csv",
        "subdelimiter": dataset.select_separator("|"),
        "allow_missing_files": True,
        "allow_adding_terms": True,
        "fixity_algorithm": "md5",
        "columns_with_term_names": ["field_subject"],
        "ignore_csv_columns": [*_IGNORED, *dataset.columns],
    }
    write_yaml(directory / f"{WORKBENCH}.yml", settings)


def _build_rows(dataset: Dataset) -> Iterator[_Row]:
    """Parents come first, as Workbench requires."""
    site = dataset.site
    row_ids: dict[str, str] = {}
    for kind, containers in (("community", sort_communities(site)), ("collection", site.collections.values())):
        for container in containers:
            values = dataset.get_visible_values(container)
            row = _build_record_row(dataset, container, values, f"{kind}-{dataset.get_id(container)}", row_ids)
            row_ids[container.key] = str(row["id"])
            yield row | {"field_model": "Collection"}
    files = defaultdict(list)
    for transfer in dataset.files:
        if transfer.uri:
            files[transfer.item.key].append(transfer)
    for item in site.items.values():
        yield from _build_item_rows(dataset, item, files[item.key], row_ids)


def _build_item_rows(dataset: Dataset, item: Item, files: list[FileTransfer], ids: dict[str, str]) -> Iterator[_Row]:
    """A media entity is published with its row, so each non-public file gets a separate, unpublished row."""
    values, separator = dataset.get_visible_values(item), dataset.select_separator("|")
    row = _build_record_row(dataset, item, values, f"item-{dataset.get_id(item)}", ids)
    row |= dict(zip(dataset.columns, dataset.build_cells(values, separator), strict=True))
    # Terms are public even for an unpublished node, and Workbench truncates long ones. Each value also has a column.
    terms = [value for value in values if len(value.value) <= MAX_TITLE_LENGTH and not item.decision.is_restricted]
    subjects = (value.value for value in terms if value.field.startswith(("dc.subject", "dcterms.subject")))
    row["field_subject"] = separator.join(f"subject:{subject}" for subject in dict.fromkeys(subjects))
    row["field_linked_agent"] = separator.join(dict.fromkeys(_format_agents(terms)))
    issued = get_first_value(values, "dc.date.issued") or get_first_value(values, "dcterms.issued")
    row["field_edtf_date_issued"] = _format_edtf(issued)
    if len(files) == 1 and files[0].area == StorageArea.PUBLIC:
        yield row | _build_media_cells(files[0])
        return
    yield row | {"field_model": "Compound Object"}
    for transfer in files:
        decision = transfer.file.decision
        yield _build_media_cells(transfer) | {
            "id": f"file-{transfer.file_id}",
            "parent_id": row["id"],
            "field_weight": transfer.weight,
            "title": truncate_title(transfer.file.name),
            "published": transfer.area == StorageArea.PUBLIC,
            "access": decision.access,
            "embargo_until": decision.embargo_until,
        }


def _build_record_row(dataset: Dataset, record: Record, values: list[Value], row_id: str, ids: dict[str, str]) -> _Row:
    """`ids` maps the key of each container that already has a row to the id of that row."""
    parent, *others = [ids[key] for key in record.parents if key in ids] or [""]
    title, separator = get_title(values), dataset.select_separator("|")
    abstracts = (value.value for value in values if value.field in ("dc.description.abstract", "dcterms.abstract"))
    return {
        "id": row_id,
        "parent_id": parent,
        "title": get_label(record, values),
        "published": is_published(record.decision),
        "url_alias": dataset.get_alias(record),
        "field_full_title": title if len(title) > MAX_TITLE_LENGTH else "",
        "field_identifier": record.handle,
        "field_abstract": separator.join(abstracts),
        "access": record.decision.access,
        "embargo_until": record.decision.embargo_until,
        "other_parent_ids": separator.join(others),
    }


def _build_media_cells(transfer: FileTransfer) -> _Row:
    if transfer.area != StorageArea.PUBLIC:
        # An upload would go to the file system of the media type, and other models get public thumbnails and text.
        return {"file": transfer.uri, "field_model": "Binary"}
    media_type = transfer.media_type or ""
    model = _MODELS.get(media_type) or _MODELS.get(media_type.partition("/")[0], "Binary")
    path = f"{FILES_DIRECTORY}/{transfer.area}/{transfer.relative_path}"
    return {"file": path, "checksum": transfer.md5, "field_model": model}


def _format_agents(values: Iterable[Value]) -> Iterator[str]:
    for value in values:
        _, element, qualifier, *_ = *value.field.split("."), "", ""
        if element in ("contributor", "creator"):
            yield f"relators:{'cre' if element == 'creator' else _RELATORS.get(qualifier, 'ctb')}:person:{value.value}"


def _format_edtf(text: str) -> str:
    """Return the date in `text`, or an empty string unless it is a valid ISO 8601 date."""
    if match := re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:T.*)?)?)?", text):
        with contextlib.suppress(ValueError):
            date(*(int(part or 1) for part in match.groups()))
            return text.partition("T")[0]
    return ""
