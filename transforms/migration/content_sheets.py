"""The sheets of communities, collections, items and files. Their leading columns have a fixed order."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

from transforms.dspace.fields import CONTAINER_FIELDS
from transforms.dspace.merging import Site
from transforms.dspace.model import Container, Format, Item, get_first_value
from transforms.migration.dataset import ACCESS_COLUMNS, Dataset, Sheet, build_access_cells, get_label, truncate_title
from transforms.migration.files import FileTransfer, StorageArea
from transforms.store.formats import build_format_rows

SEPARATOR = "||"

_DESCRIPTIONS = ("name", "short_description", "introductory_text")
_EXTRA_DESCRIPTIONS = ("side_bar_text", "copyright_text")
_CONTAINER_TAIL = ("handle", *_EXTRA_DESCRIPTIONS, "parent_ids", "title", "alias", *ACCESS_COLUMNS)
_ITEM_COLUMNS = ("parent_type", "parent_id", "item_id", "handle", "collection_ids", "state", "title", "alias")
_FILE_COLUMNS = (
    "file_id item_id handle bundle sequence weight name title description primary dspace_id size_bytes "
    "checksum format media_type path uri check readers"
)

_Row = Sequence[object]


class ParentType(IntEnum):
    """The `parent_type` codes, which differ from DSpace's `resource_type_id`."""

    NONE = 0
    COLLECTION = 1
    COMMUNITY = 2


def build_content_sheets(dataset: Dataset) -> Iterator[Sheet]:
    tail = ("parent_id", "has_child", *_CONTAINER_TAIL)
    header = ("community_id", *_DESCRIPTIONS, "parent_type", *tail, "admin_group_id")
    yield Sheet("communities", header, _build_community_rows(dataset))
    columns = ("collection_id", *_DESCRIPTIONS, "parent_type", "submitter_group_id", "admin_group_id", *tail)
    yield Sheet("collections", columns, _build_collection_rows(dataset))
    rows = (_build_item_row(dataset, item) for item in dataset.site.items.values())
    yield Sheet("items", (*dataset.columns, *_ITEM_COLUMNS, *ACCESS_COLUMNS), rows)


def build_file_sheets(dataset: Dataset) -> Iterator[Sheet]:
    rows = (_build_file_row(dataset, transfer) for transfer in dataset.files)
    yield Sheet("files", (*_FILE_COLUMNS.split(), *ACCESS_COLUMNS), rows)
    links = (
        (dataset.get_id(item), dataset.get_id(dataset.site.collections.get(key), key), key == item.parents[0])
        for item in dataset.site.items.values()
        for key in item.parents
    )
    yield Sheet("item2collection", ("item_id", "collection_id", "is_owner"), links)


def build_formats_sheet(dataset: Dataset) -> Sheet:
    registry = (entry._asdict() | {"extensions": " ".join(entry.extensions)} for entry in dataset.site.formats.values())
    files = ((transfer.file.format.name, transfer.media_type) for transfer in dataset.files if transfer.file.format)
    rows = (list(row.values()) for row in build_format_rows(registry, files))
    return Sheet("formats", (*Format._fields, "file_count", "mismatch_count"), rows)


def sort_communities(site: Site) -> list[Container]:
    """Sort parents before their children, since Drupal can reference only an existing community."""
    ordered: dict[str, Container] = {}
    visited = set()
    pending = list(site.communities)[::-1]
    while pending:
        key = pending[-1]
        if key in site.communities and key not in visited:
            visited.add(key)
            pending += (parent for parent in site.communities[key].parents if parent not in visited)
        elif pending.pop() in site.communities:
            ordered.setdefault(key, site.communities[key])
    return list(ordered.values())


def _build_container_cells(dataset: Dataset, container: Container) -> tuple[_Row, str, _Row]:
    """Return the cells up to `parent_type`, the `parent_id`, and the cells after `has_child`."""
    values = dataset.get_visible_values(container)
    texts = {name: get_first_value(values, field) for name, field in CONTAINER_FIELDS.items()}
    # The parent of a top-level community is the site, whose handle ends in /0.
    keys = (key for key in container.parents if not key.endswith("/0"))
    parents = [dataset.get_id(dataset.site.communities.get(key), key) for key in keys]
    parent_type = ParentType.COMMUNITY if parents else ParentType.NONE
    head = (dataset.get_id(container), *map(texts.get, _DESCRIPTIONS), parent_type.value)
    names = (SEPARATOR.join(parents), get_label(container, values), dataset.get_alias(container))
    tail = (container.handle, *map(texts.get, _EXTRA_DESCRIPTIONS), *names, *build_access_cells(container.decision))
    return head, next(iter(parents), ""), tail


def _build_community_rows(dataset: Dataset) -> Iterator[_Row]:
    site = dataset.site
    with_children = {key for child in (*site.communities.values(), *site.collections.values()) for key in child.parents}
    for community in sort_communities(site):
        head, parent, tail = _build_container_cells(dataset, community)
        yield (*head, parent, community.key in with_children, *tail, community.admin_group)


def _build_collection_rows(dataset: Dataset) -> Iterator[_Row]:
    with_children = {key for item in dataset.site.items.values() for key in item.parents}
    for collection in dataset.site.collections.values():
        head, parent, tail = _build_container_cells(dataset, collection)
        yield *head, collection.submitter_group, collection.admin_group, parent, collection.key in with_children, *tail


def _build_item_row(dataset: Dataset, item: Item) -> _Row:
    values = dataset.get_visible_values(item)
    parents = [dataset.get_id(dataset.site.collections.get(key), key) for key in item.parents]
    separator = dataset.select_separator(SEPARATOR)
    cells = dataset.build_cells(values, separator)
    # Count by splitting, as an importer does, so that the reconciliation detects an ambiguous separator.
    filled = (cell for column, cell in zip(dataset.columns, cells, strict=True) if cell and column in dataset.fields)
    dataset.written_count += sum(cell.count(separator) + 1 for cell in filled)
    return (
        *cells,
        (ParentType.COLLECTION if parents else ParentType.NONE).value,
        next(iter(parents), ""),
        dataset.get_id(item),
        item.handle,
        SEPARATOR.join(parents),
        item.state,
        get_label(item, values),
        dataset.get_alias(item),
        *build_access_cells(item.decision),
    )


def _build_file_row(dataset: Dataset, transfer: FileTransfer) -> _Row:
    file = transfer.file
    return (
        transfer.file_id,
        dataset.get_id(transfer.item),
        transfer.item.handle,
        file.bundle,
        file.sequence,
        transfer.weight,
        file.name,
        truncate_title(file.name),
        file.description,
        file.is_primary,
        file.native_id,
        file.size if file.source.problem else file.source.size,
        transfer.md5 or file.md5,
        file.format and file.format.name,
        transfer.media_type,
        transfer.path,
        transfer.uri,
        transfer.error.code if transfer.error else "ok",
        SEPARATOR.join(dict.fromkeys(policy.group for policy in file.policies or () if policy.group)),
        *build_access_cells(file.decision, is_allowed=transfer.area == StorageArea.PUBLIC),
    )
