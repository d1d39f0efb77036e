"""A generated dump of a DSpace 9 site, with the keys and indexes that DSpace gives its large tables."""

import random
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

VALUES_PER_ITEM = 30
FILES_PER_ITEM = 3

_ITEMS_PER_COLLECTION = 500
_BUNDLES = ("ORIGINAL", "LICENSE", "TEXT")
_OBJECT = "uuid uuid"
_TABLES = {
    "bitstream": f"{_OBJECT}, bitstream_format_id int, size_bytes bigint, checksum text, checksum_algorithm text, "
    "internal_id text, deleted boolean, store_number int, sequence_id int",
    "bundle": f"{_OBJECT}, primary_bitstream_id uuid",
    "bundle2bitstream": "bundle_id uuid, bitstream_id uuid, bitstream_order int",
    "collection": _OBJECT,
    "collection2item": "collection_id uuid, item_id uuid",
    "dspaceobject": _OBJECT,
    "epersongroup": f"{_OBJECT}, name text",
    "handle": "handle_id int, handle text, resource_type_id int, resource_id uuid",
    "item": f"{_OBJECT}, in_archive boolean, withdrawn boolean, discoverable boolean, owning_collection uuid",
    "item2bundle": "bundle_id uuid, item_id uuid",
    "metadatafieldregistry": "metadata_field_id int, metadata_schema_id int, element text, qualifier text",
    "metadataschemaregistry": "metadata_schema_id int, short_id text",
    "metadatavalue": "metadata_value_id int, metadata_field_id int, text_value text, text_lang text, place int, "
    "authority text, confidence int, dspace_object_id uuid",
    "resourcepolicy": "policy_id int, resource_type_id int, action_id int, start_date date, end_date date, "
    "epersongroup_id uuid, dspace_object uuid",
}
_TWO_COLUMN_KEYS = ("bundle2bitstream", "collection2item", "item2bundle")
_INDEXES = (
    "bitstream (bitstream_format_id)",
    "bundle (primary_bitstream_id)",
    "bundle2bitstream (bitstream_id)",
    "bundle2bitstream (bundle_id)",
    "collection2item (collection_id)",
    "collection2item (item_id)",
    "handle (handle)",
    "handle (resource_id)",
    "item (owning_collection)",
    "item2bundle (bundle_id)",
    "item2bundle (item_id)",
    "metadatavalue (dspace_object_id)",
    "metadatavalue (metadata_field_id)",
    "metadatavalue (metadata_field_id, dspace_object_id)",
    "resourcepolicy (action_id)",
    "resourcepolicy (dspace_object)",
    "resourcepolicy (epersongroup_id)",
)
_FOREIGN_KEYS = {
    "dspaceobject": (
        "bitstream (uuid)",
        "bundle (uuid)",
        "item (uuid)",
        "handle (resource_id)",
        "metadatavalue (dspace_object_id)",
        "resourcepolicy (dspace_object)",
    ),
    "bitstream": ("bundle (primary_bitstream_id)", "bundle2bitstream (bitstream_id)"),
    "bundle": ("bundle2bitstream (bundle_id)", "item2bundle (bundle_id)"),
    "collection": ("collection2item (collection_id)", "item (owning_collection)"),
    "epersongroup": ("resourcepolicy (epersongroup_id)",),
    "item": ("collection2item (item_id)", "item2bundle (item_id)"),
    "metadatafieldregistry": ("metadatavalue (metadata_field_id)",),
}
# (element, qualifier, values per item, words per value)
_FIELDS = (
    ("title", None, 1, 12),
    ("contributor", "author", 5, 2),
    ("subject", None, 10, 2),
    ("description", "abstract", 1, 150),
    ("description", "provenance", 2, 30),
    ("date", "issued", 3, 1),
    ("identifier", "other", 4, 3),
    ("type", None, 4, 1),
)

_Row = tuple[object, ...]


def write_dump(path: Path, item_count: int) -> None:
    site = _Site(item_count)
    with open(path, "w", encoding="utf-8") as dump:
        dump.write("--\n-- PostgreSQL database dump\n--\nSET client_encoding = 'UTF8';\n")
        dump.writelines(f"CREATE TABLE public.{table} ({columns});\n" for table, columns in _TABLES.items())
        names = {table: [column.split()[0] for column in columns.split(",")] for table, columns in _TABLES.items()}
        for table, rows in site.generate_rows().items():
            dump.write(f"COPY public.{table} ({', '.join(names[table])}) FROM stdin;\n")
            dump.writelines("\t".join([r"\N" if cell is None else str(cell) for cell in row]) + "\n" for row in rows)
            dump.write("\\.\n")
        for table, columns in names.items():
            dump.write(
                f"ALTER TABLE {table} ADD PRIMARY KEY ({', '.join(columns[: 1 + (table in _TWO_COLUMN_KEYS)])});\n"
            )
        dump.writelines(f"CREATE INDEX ON {index};\n" for index in _INDEXES)
        for target, keys in _FOREIGN_KEYS.items():
            dump.writelines(
                f"ALTER TABLE {key.replace(' ', ' ADD FOREIGN KEY ')} REFERENCES {target};\n" for key in keys
            )
        dump.write("--\n-- PostgreSQL database dump complete\n--\n")


class _Site:
    def __init__(self, items: int) -> None:
        self._rng = rng = random.Random(0)

        def generate_ids(count: int) -> list[str]:
            return [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]

        self._items, self._collections = generate_ids(items), generate_ids(items // _ITEMS_PER_COLLECTION + 1)
        self._bundles, self._files, (self._anonymous,) = (
            generate_ids(items * FILES_PER_ITEM),
            generate_ids(items * FILES_PER_ITEM),
            generate_ids(1),
        )
        self._words = ["".join(rng.choices("aeioubcdfglmnprst\u00e9", k=rng.randint(3, 10))) for _ in range(5000)]

    def generate_rows(self) -> dict[str, Iterable[_Row]]:
        items, bundles, files, bits = self._items, self._bundles, self._files, self._rng.getrandbits
        owners = [self._collections[number // _ITEMS_PER_COLLECTION] for number in range(len(items))]
        return {
            "bitstream": (
                (key, 1, 1000, f"{bits(128):032x}", "MD5", bits(127), "f", 0, 1 + number % FILES_PER_ITEM)
                for number, key in enumerate(files)
            ),
            "bundle": ((key, None) for key in bundles),
            "bundle2bitstream": ((*pair, 0) for pair in zip(bundles, files, strict=True)),
            "collection": zip(self._collections),
            "collection2item": zip(owners, items, strict=True),
            "dspaceobject": zip((*items, *bundles, *files, *self._collections)),
            "epersongroup": [(self._anonymous, "Anonymous")],
            "handle": ((number, f"1234/{number}", 2, key) for number, key in enumerate(items)),
            "item": ((key, "t", "f", "t", owner) for key, owner in zip(items, owners, strict=True)),
            "item2bundle": ((key, items[number // FILES_PER_ITEM]) for number, key in enumerate(bundles)),
            "metadatafieldregistry": ((number, 1, *field[:2]) for number, field in enumerate(_FIELDS)),
            "metadataschemaregistry": [(1, "dc")],
            "metadatavalue": ((number, *row) for number, row in enumerate(self._generate_values())),
            "resourcepolicy": (
                (number, 0, 0, None if number % 50 else "2999-01-01", None, self._anonymous, key)
                for number, key in enumerate((*items, *bundles, *files))
            ),
        }

    def _generate_values(self) -> Iterator[_Row]:
        for number, item in enumerate(self._items):
            for field, (_, qualifier, count, words) in enumerate(_FIELDS):
                for index in range(count):
                    text = " ".join(self._rng.choices(self._words, k=words))
                    yield (
                        field,
                        text + r"\nNo. of bitstreams: 1" * (qualifier == "provenance"),
                        "en",
                        index,
                        None,
                        -1,
                        item,
                    )
            for position, name in enumerate(_BUNDLES, number * FILES_PER_ITEM):
                yield 0, name, None, 0, None, -1, self._bundles[position]
                yield 0, f"{name.lower()}-{number}.pdf", None, 0, None, -1, self._files[position]
