"""Read the format registry, and the files of each item through its bundles."""

import sys
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.dspace.assetstore import Assetstores, detect_wrong_roots
from transforms.dspace.database.columns import BATCH_ROWS, Cell, iterate_rows, parse_integers
from transforms.dspace.database.people import ReadPolicies
from transforms.dspace.database.schema_versions import TRUE_LITERALS, Objects, ObjectType, is_true
from transforms.dspace.model import TITLE, Bitstream, Format
from transforms.sources.markup import parse_integer

_COLUMNS = (
    "deleted size_bytes size checksum checksum_algorithm bitstream_format_id sequence_id store_number internal_id"
)
_SUPPORT_LEVELS = {"0": "unknown", "1": "known", "2": "supported"}


def read_formats(objects: Objects) -> dict[Cell, Format]:
    """Return the formats by `bitstream_format_id`."""
    extensions = objects.read_links("fileextension", "bitstream_format_id extension")
    columns = "bitstream_format_id short_description mimetype description support_level internal"
    formats = {}
    for key, name, media_type, text, support, internal in objects.tables.get_rows("bitstreamformatregistry", columns):
        level, suffixes = _SUPPORT_LEVELS.get(support or "", ""), tuple(sorted(extensions.get(key, ())))
        formats[key] = Format(name or f"Format {key}", media_type or "", text or "", level, is_true(internal), suffixes)
    return formats


class Files:
    """`by_item` has each item's files in order. `excluded` counts the rows that are in no item."""

    def __init__(self, objects: Objects, policies: ReadPolicies, stores: Assetstores) -> None:
        self._objects, self._policies, self._stores = objects, policies, stores
        self._stored: list[tuple[int, Bitstream]] = []
        self.formats = read_formats(objects)
        rows = policies.read_table(ObjectType.BITSTREAM, _COLUMNS, name=TITLE, description="dc.description")
        is_deleted = pc.is_in(pc.utf8_lower(rows["deleted"]), pa.array(TRUE_LITERALS))
        links = self._join_bundles(pc.if_else(is_deleted, None, rows["id"]))
        objects.tables.release_memory("bundle", "bundle2bitstream", "item2bundle", "bitstream")
        orphan_ids = rows["id"].filter(~is_deleted.to_numpy() & ~np.isin(np.arange(len(rows)), links["row"].to_numpy()))
        logos = {
            logo
            for kind in (ObjectType.COLLECTION, ObjectType.COMMUNITY)
            for _, logo in iterate_rows(objects.read_table(kind, "logo_bitstream_id"))
        }
        self.excluded = Counter("logos" if key in logos else "files of no item" for key in orphan_ids.to_pylist())
        self.excluded["deleted files"] = pc.sum(is_deleted, min_count=0).as_py()
        by_item: defaultdict[str, list[tuple[int, Bitstream]]] = defaultdict(list)
        rows = rows.drop_columns("deleted").combine_chunks()
        for batch in links.to_batches(BATCH_ROWS):
            for link, row in zip(iterate_rows(pa.table(batch)), iterate_rows(rows.take(batch["row"])), strict=True):
                by_item[link[0]].append((link[-2], self._build_bitstream(link, row)))
        detect_wrong_roots(self._stored)
        self.by_item = {key: [file for _, file in sorted(files, key=_get_sort_key)] for key, files in by_item.items()}

    def _join_bundles(self, live_ids: Any) -> pa.Table:
        """Return a row for each file in each item, with the columns of its bundle and its `row` index in `live_ids`."""
        objects = self._objects
        bundles = self._policies.read_table(ObjectType.BUNDLE, "primary_bitstream_id", name=TITLE)
        owners = objects.tables.get_table("item2bundle", "item_id bundle_id")
        owners = owners.filter(pc.is_in(owners["item_id"], objects.read_table(ObjectType.ITEM)["id"]))
        links = objects.tables.get_table("bundle2bitstream", "bundle_id bitstream_id bitstream_order")
        # Join by row index, since UUIDs would take several times the memory.
        files = pa.table(
            {
                "bundle": pc.index_in(links["bundle_id"], bundles["id"]),
                "row": pc.index_in(links["bitstream_id"], live_ids, skip_nulls=True),
                "order": parse_integers(links["bitstream_order"]),
            }
        ).drop_null()
        owner_bundles = pc.index_in(owners["bundle_id"], bundles["id"])
        bundle_owners = pa.table({"bundle": owner_bundles, "owner": np.arange(len(owners))})
        joined = files.join(bundle_owners, "bundle", join_type="inner", use_threads=False)
        bundle = bundles.drop_columns("id").take(joined["bundle"])
        return pa.table(
            {
                "item": owners["item_id"].take(joined["owner"]),
                "bundle": bundle["name"],
                "is_primary": pc.equal(bundle["primary_bitstream_id"], live_ids.take(joined["row"])),
                "policies": bundle["policies"],
                "order": joined["order"],
                "row": joined["row"],
            }
        )

    def _build_bitstream(self, link: tuple[Any, ...], row: tuple[Any, ...]) -> Bitstream:
        _, bundle, is_primary, bundle_policies, *_ = link
        key, size, old_size, checksum, algorithm, format_id, sequence, store, internal_id, *metadata, policies = row
        name, description = metadata
        store = parse_integer(store) or 0
        file = Bitstream(
            name=name or key,
            bundle=sys.intern(bundle),
            source=self._stores.claim_file(store, internal_id or ""),
            native_id=key,
            sequence=parse_integer(sequence),
            description=description,
            size=parse_integer(size or old_size),
            md5=(checksum or "").lower() if (algorithm or "MD5").upper() == "MD5" else "",
            format=self.formats.get(format_id),
            is_primary=bool(is_primary),
            policies=self._policies.get_policies(policies),
            bundle_policies=self._policies.get_policies(bundle_policies),
        )
        self._stored.append((store, file))
        return file


def _get_sort_key(ordered_file: tuple[int, Bitstream]) -> tuple[bool, str, int, int, str]:
    order, file = ordered_file
    return not file.is_original, file.bundle, order, file.sequence or 0, file.native_id
