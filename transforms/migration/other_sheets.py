"""The sheets of people, groups, redirects, values that are not imported, and problems."""

from collections.abc import Iterator, Sequence

from schemas.codes import ADVICE
from transforms.dspace.fields import CONTAINER_FIELDS
from transforms.dspace.model import LICENSE, Record
from transforms.migration.content_sheets import build_formats_sheet
from transforms.migration.dataset import Dataset, Sheet
from transforms.migration.files import FileTransfer, StorageArea

PUBLIC_FILES = "/sites/default/files"

_MAX_USERNAME_LENGTH = 60
_IMPORTED_CONTAINER_FIELDS = {field for name, field in CONTAINER_FIELDS.items() if name != "license"}

_Row = Sequence[object]


def build_people_sheets(dataset: Dataset) -> Iterator[Sheet]:
    groups = dataset.site.groups.values()
    header = ("eperson_id", "firstname", "lastname", "phone", "netid", "email", "username", "can_log_in")
    yield Sheet("eperson", header, _build_person_rows(dataset))
    yield Sheet("group", ("eperson_group_id", "name"), ((group.native_id, group.name) for group in groups))
    members = ((group.native_id, member) for group in groups for member in group.members)
    yield Sheet("eperson2group", ("eperson_group_id", "eperson_id"), members)


def build_other_sheets(dataset: Dataset) -> Iterator[Sheet]:
    links = ((group.native_id, child) for group in dataset.site.groups.values() for child in group.subgroups)
    yield Sheet("group2group", ("parent_id", "child_id"), links)
    yield build_formats_sheet(dataset)
    header = ("object_type", "object_id", "handle", "field", "value", "language")
    yield Sheet("not_imported", header, _build_not_imported_rows(dataset))
    yield Sheet("problems", ("handle", "source", "code", "message"), build_problem_rows(dataset))


def build_redirects_sheet(dataset: Dataset, links_to_files: bool) -> Sheet:
    """With `links_to_files`, the URL of a public file redirects to the file. Any other redirects to its item."""
    targets: dict[str, str] = {}
    site = dataset.site
    for kind, records in (("communities", site.communities), ("collections", site.collections), ("items", site.items)):
        for record in records.values():
            addresses = [f"handle/{handle}" for handle in _list_handles(record)]
            addresses += [f"{kind}/{record.native_id}"] * _is_uuid(record.native_id)
            targets |= dict.fromkeys(addresses, dataset.get_alias(record))
    for transfer in dataset.files:
        is_direct = links_to_files and transfer.uri and transfer.area == StorageArea.PUBLIC
        target = f"{PUBLIC_FILES}/{transfer.relative_path}" if is_direct else dataset.get_alias(transfer.item)
        for address in _list_file_addresses(transfer):
            targets.setdefault(address, target)
    return Sheet("redirects", ("redirect_source", "redirect_target"), targets.items())


def build_problem_rows(dataset: Dataset) -> Iterator[tuple[str, str, str, str]]:
    for source, problem, handle, _ in dataset.site.failures:
        yield handle, source.address, problem.code, f"{problem.detail} {ADVICE[problem.code]}"
    for transfer in dataset.files:
        if error := transfer.error:
            yield transfer.item.handle, transfer.file.source.address, error.code, f"{error.detail} {ADVICE[error.code]}"


def _build_person_rows(dataset: Dataset) -> Iterator[_Row]:
    used_names: set[str] = set()
    for native_id, email, first, last, phone, netid, can_log_in in dataset.site.people.values():
        # Drupal shows user names, so an email address is not used as one.
        name = netid.partition("@")[0]
        if not name or name.lower() in used_names or len(name) > _MAX_USERNAME_LENGTH:
            name = f"dspace-{native_id}"
        used_names.add(name.lower())
        yield native_id, first, last, phone, netid, email, name, can_log_in


def _is_uuid(native_id: str) -> bool:
    return native_id.count("-") == 4


def _list_handles(record: Record) -> list[str]:
    return [handle for handle in (record.handle, *record.other_handles) if handle]


def _list_file_addresses(transfer: FileTransfer) -> Iterator[str]:
    file = transfer.file
    for handle in _list_handles(transfer.item):
        if file.sequence is not None:
            yield f"bitstream/{handle}/{file.sequence}/{file.name}"
        yield f"bitstream/handle/{handle}/{file.name}"
    if _is_uuid(file.native_id):
        yield f"bitstreams/{file.native_id}/download"
    elif file.native_id:
        yield f"retrieve/{file.native_id}/{file.name}"


def _build_not_imported_rows(dataset: Dataset) -> Iterator[_Row]:
    site = dataset.site
    for kind, containers in (("community", site.communities), ("collection", site.collections)):
        for container in containers.values():
            seen_fields = set()
            for value in container.metadata:
                is_imported = value.field in _IMPORTED_CONTAINER_FIELDS and value.field not in seen_fields
                if dataset.is_hidden(value) or not is_imported:
                    yield kind, dataset.get_id(container), container.handle, value.field, value.value, value.language
                seen_fields.add(value.field)
    for item in site.items.values():
        for value in filter(dataset.is_hidden, item.metadata):
            yield "item", dataset.get_id(item), item.handle, value.field, value.value, value.language
        if item.submitter:
            yield "item", dataset.get_id(item), item.handle, "submitter", item.submitter, None
    for transfer in dataset.files:
        if transfer.file.bundle.upper() == LICENSE:
            text = transfer.licence or f"See {transfer.file_id} in the sheet of files."
            yield "item", dataset.get_id(transfer.item), transfer.item.handle, "deposit_licence", text, None
