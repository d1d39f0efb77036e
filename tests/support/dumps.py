"""A generated DSpace database in one schema version, and its dump in pg_dump's plain format."""

import hashlib
import uuid
from collections import Counter, defaultdict

from tests.support.files import write_files

SCHEMA_VERSIONS = (1.4, 4, 5, 6, 9)
ANONYMOUS_READERS = (("Anonymous", None, None),)
SECRET = "5ecret-hash"

_TYPES = {"bitstream": 0, "bundle": 1, "item": 2, "collection": 3, "community": 4, "epersongroup": 6, "eperson": 7}
_METADATA_FIELDS_BY_COLUMN = {
    "name": "dc.title",
    "short_description": "dc.description.abstract",
    "firstname": "eperson.firstname",
}


class Database:
    """Before version 6, each object type numbers its ids from 1, so ids collide. From 6, those columns are null."""

    def __init__(self, version=9, prefix="1"):
        self.version, self._prefix = version, prefix
        self.tables, self.assets = defaultdict(list), {}
        self._counts, self._fields, self._schemas = Counter(epersongroup=-1), {}, {}
        self.groups = {}
        for name in ("Anonymous", "Administrator"):
            self.add_group(name)
        formats = (
            (7, "application/pdf", "Adobe PDF"),
            (3, "application/octet-stream", "Unknown"),
            (5, "image/png", "PNG"),
        )
        for key, media_type, name in formats:
            self.add_row(
                "bitstreamformatregistry",
                bitstream_format_id=key,
                mimetype=media_type,
                short_description=name,
                description=name,
            )
        self.community = self.add_object("community", "c0", name="Faculty")
        self.collection = self.add_collection("c1", "Theses")
        self.person = self.add_object(
            "eperson", email="staff@example.org", password=SECRET, salt=SECRET, firstname="Given"
        )
        self.add_row("epersongroup2eperson", eperson_group_id=self.groups["Administrator"], eperson_id=self.person)
        self.add_row("registrationdata", token=SECRET)

    def add_row(self, table, **cells):
        self.tables[table].append(cells)

    def add_object(self, table, handle=None, readers=ANONYMOUS_READERS, **cells):
        self._counts[table] += 1
        number, kind = self._counts[table], _TYPES[table]
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self._prefix}{table}{number}")) if self.version >= 6 else number
        id_column = "eperson_group_id" if table == "epersongroup" else f"{table}_id"
        for column in _METADATA_FIELDS_BY_COLUMN.keys() & cells.keys():
            if self.version >= 5 and not (self.version >= 6 and table == "epersongroup"):
                self.add_value(key, _METADATA_FIELDS_BY_COLUMN[column], cells.pop(column), kind=kind)
        self.add_row(table, **cells, **({id_column: None, "uuid": key} if self.version >= 6 else {id_column: key}))
        if handle:
            self.add_row("handle", handle=f"{self._prefix}/{handle}", resource_type_id=kind, resource_id=key)
        for group, start, end, *action in readers if kind < 5 else ():
            owner = {"dspace_object": key, "resource_id": None} if self.version >= 6 else {"resource_id": key}
            dates = {"start_date": start, "end_date": end, "action_id": action[0] if action else 0}
            self.add_row(
                "resourcepolicy", resource_type_id=kind, epersongroup_id=self.groups.get(group), **owner, **dates
            )
        return key

    def add_value(self, key, field, text, place=0, language=None, kind=2, **cells):
        if field not in self._fields:
            schema, element, qualifier = [*field.split("."), None][:3]
            if schema not in self._schemas:
                self._schemas[schema] = len(self._schemas) + 4
                self.add_row("metadataschemaregistry", metadata_schema_id=self._schemas[schema], short_id=schema)
            self._fields[field] = len(self._fields) + 200
            names = {"element": element, "qualifier": qualifier, "metadata_schema_id": self._schemas[schema]}
            self.add_row("metadatafieldregistry", metadata_field_id=self._fields[field], **names)
        owner = {"resource_id": key, "resource_type_id": kind} if self.version == 5 else {"item_id": key}
        cells |= {"dspace_object_id": key} if self.version >= 6 else owner
        self.add_row(
            "metadatavalue",
            text_value=text,
            metadata_field_id=self._fields[field],
            place=place,
            text_lang=language,
            **cells,
        )

    def add_group(self, name, member_group=None):
        self.groups[name] = self.add_object("epersongroup", name=name)
        if member_group:
            self.add_row("group2group", parent_id=self.groups[name], child_id=self.groups[member_group])

    def add_collection(self, handle, name):
        key = self.add_object(
            "collection", handle, name=name, short_description=f"About {name}", admin=self.groups["Administrator"]
        )
        self.add_row("community2collection", community_id=self.community, collection_id=key)
        return key

    def add_item(self, handle, title="A title", readers=ANONYMOUS_READERS, **cells):
        defaults = {
            "in_archive": True,
            "withdrawn": False,
            "owning_collection": self.collection,
            "submitter_id": self.person,
        }
        key = self.add_object(
            "item", handle, readers, **defaults | ({"discoverable": True} if self.version >= 3 else {}) | cells
        )
        self.add_row("collection2item", collection_id=self.collection, item_id=key)
        self.add_value(key, "dc.title", title)
        return key

    def add_file(
        self,
        item,
        name,
        content=b"bytes",
        readers=ANONYMOUS_READERS,
        bundle="ORIGINAL",
        bundle_readers=ANONYMOUS_READERS,
        **cells,
    ):
        internal_id = str(int(hashlib.md5(f"{item}{name}".encode() + content).hexdigest(), 16))
        self.assets[f"{internal_id[:2]}/{internal_id[2:4]}/{internal_id[4:6]}/{internal_id}"] = content
        defaults = {
            "size_bytes": len(content),
            "checksum": hashlib.md5(content).hexdigest(),
            "internal_id": internal_id,
        }
        defaults |= {
            "deleted": False,
            "store_number": 0,
            "bitstream_format_id": 7,
            "sequence_id": self._counts["bitstream"] + 1,
        }
        key = self.add_object("bitstream", None, readers, name=name, **defaults | cells)
        if item is not None:
            bundle_id = self.add_object("bundle", None, bundle_readers, name=bundle)
            self.add_row("item2bundle", item_id=item, bundle_id=bundle_id)
            self.add_row("bundle2bitstream", bundle_id=bundle_id, bitstream_id=key)
        return key

    def build_dump(self, style="copy"):
        """`style` is copy, inserts, column-inserts, or escapes (INSERTs with standard_conforming_strings off)."""
        lines = ["--\n-- PostgreSQL database dump\n--", "SET client_encoding = 'UTF8';"]
        lines.append(f"SET standard_conforming_strings = {'off' if style == 'escapes' else 'on'};")
        lines.append("CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $_$\nSELECT 'it''s; -- here';\n$_$;")
        for table in sorted({*self.tables, "item", "metadatavalue", "metadatafieldregistry"}):
            rows = self.tables[table]
            columns = sorted({name for row in rows for name in row} or {"item_id"}, key=lambda name: name[::-1])
            lines.append(
                f"CREATE TABLE public.{table} (\n" + ",\n".join(f"    {name} text" for name in columns) + "\n);"
            )
            cells, column_list = [[row.get(name) for name in columns] for row in rows], f"({', '.join(columns)})"
            if style == "copy":
                lines += [
                    f"COPY public.{table} {column_list} FROM stdin;",
                    *("\t".join(map(_format_copy_value, row)) for row in cells),
                    "\\.",
                ]
            else:
                start = f"INSERT INTO public.{table} {column_list if style == 'column-inserts' else ''} VALUES"
                lines += (f"{start} ({', '.join(_format_sql_literal(cell, style) for cell in row)});" for row in cells)
        return "\n".join([*lines, "--\n-- PostgreSQL database dump complete\n--\n"]).encode()

    def write_dump(self, directory, style="copy"):
        """Write site.sql and the assetstore into `directory`."""
        return write_files(
            directory,
            {"site.sql": self.build_dump(style)} | {f"assetstore/{path}": data for path, data in self.assets.items()},
        )


def _format_copy_value(cell):
    if cell is None or isinstance(cell, bool):
        return {None: "\\N", True: "t", False: "f"}[cell]
    return str(cell).translate(
        {ord(plain): f"\\{letter}" for plain, letter in zip("\\\t\n\r\b\f\v", "\\tnrbfv", strict=True)}
    )


def _format_sql_literal(cell, style):
    if not isinstance(cell, str):
        return "NULL" if cell is None else str(cell).lower()
    text = cell.replace("'", "''")
    return "'{}'".format(text.replace("\\", "\\\\") if style == "escapes" else text)


def build_access_cases(version, content=str.encode):
    """Return a database with one file per access rule, and the expected access by filename."""
    site = Database(version)
    site.add_group("Campus")
    site.add_group("Inner", member_group="Anonymous")
    site.add_group("Outer", member_group="Inner")
    staff = [("Administrator", None, None)]
    cases = {
        "open": ("public", {}, {}),
        "embargoed": ("embargoed", {}, {"readers": [("Anonymous", "2999-01-01", None), *staff]}),
        "embargo-ended": ("public", {}, {"readers": [("Anonymous", "2012-01-01", None)]}),
        "for-ever": ("embargoed", {}, {"readers": [("Anonymous", "10000-01-01", None)]}),
        "lease-ended": ("restricted", {}, {"readers": [("Anonymous", None, "2012-01-01")]}),
        "one-group": ("restricted", {}, {"readers": [("Campus", None, None)]}),
        "one-person": ("restricted", {}, {"readers": [(None, None, None)]}),
        "group-with-everyone": ("public", {}, {"readers": [("Outer", None, None)]}),
        "no-policy": ("restricted", {}, {"readers": []}),
        "other-action": ("restricted", {}, {"readers": [("Anonymous", None, None, 12)]}),
        "closed-bundle": ("restricted", {}, {"bundle_readers": staff}),
        "closed-item": ("restricted", {"readers": staff}, {}),
        "withdrawn": ("withdrawn", {"withdrawn": True, "in_archive": False}, {}),
        "draft": ("restricted", {"in_archive": False}, {}),
    } | ({"unlisted": ("unlisted", {"discoverable": False}, {})} if version >= 3 else {})
    for name, (_, item_options, file_options) in cases.items():
        site.add_file(
            site.add_item(name, f"Title of {name}", **item_options), f"{name}.pdf", content(name), **file_options
        )
    return site, {f"{name}.pdf": access for name, (access, _, _) in cases.items()}
