"""Check the readers against the known counts of a corpus of real DSpace exports, and compare schema versions."""

import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from benchmarks.harness import count_rows, create_corpus_parser, create_temporary_directory, time_ingest
from transforms.dspace.merging import Site, assign_file_ids
from transforms.dspace.model import Record
from transforms.dspace.repository_loader import load_site
from transforms.migration.files import list_transfers, transfer_files

_DERIVED_COUNTS = (
    "items=22 live=21 values=259 files=46 deleted_files=1 ORIGINAL=24 ORIGINAL:public=17 ORIGINAL:unlisted=1 "
    "ORIGINAL:embargoed=1 ORIGINAL:withdrawn=1 ORIGINAL:restricted=4 file:ok=46"
)
_VERSION_DUMPS = tuple(f"db-derived/dspace{name}" for name in ("4.sql", "5.sql", "6.sql", "6.dump", "9.sql", "9.dump"))
# From the corpus's README.
_EXPECTED_COUNTS = {
    "aip-6.2-site": "communities=2 collections=5 items=12 live=12 in:123456789/5=5 in:123456789/11=4 in:123456789/16=3 "
    "in:123456789/3=0 in:123456789/4=0 values=96 files=36 ORIGINAL:public=12 LICENSE:public=12 THUMBNAIL:public=12 "
    "file:ok=36 people=2 groups=2 failures=1 failure:123456789/20=1",
    "aip-1.7-collection": "collections=1 communities=0 items=9 live=9 item:public=9 values=250 files=27 file:ok=27 "
    "ORIGINAL:public=9 LICENSE:public=9 TEXT:restricted=9 pages=16",
    "aip-bagit-6.3": "communities=1 collections=1 items=1 values=8 files=2 file:empty_file=1 item:public=0 failures=0",
    "saf-export-flat": "items=1 values=15 files=5 ORIGINAL:unknown=1 TEXT=1 THUMBNAIL=1 LICENSE=1 CC-LICENSE=1 "
    "file:empty_file=1 handle:11250/2992908=1 pages=38",
    "saf-export-dataset": "items=1 values=16 files=3 ORIGINAL:unknown=1 file:ok=3 handle:11250/2836938=1",
    "saf-folder": "items=6 values=6 files=8 ORIGINAL:unknown=8 type:application/pdf=4 type:image/png=4 pages=4",
    "saf-permissions": "items=2 values=2 files=2 ORIGINAL:restricted=2 pages=0",
    "saf-dspace9/saf-bitstreams.zip": "items=1 values=4 files=1 ORIGINAL=1",
    "saf-dspace9/saf-relationships.zip": "items=1 values=3 relations=1 files=0",
    "csv/demo-export.csv": "items=87 values=1395 collections=20 mapped=1 authorities=83",
    "csv/new-items.csv": "items=14 values=74",
    "csv/ilri-dirty.csv": "items=41 values=118",
    "csv/safbuilder-language.csv": "items=56 values=274 file:ok=0",
    "db-1.5/dump-inserts.sql": "communities=3 collections=8 items=22 live=22 item:public=22 links=23 mapped=1 files=47 "
    "ORIGINAL:public=25 LICENSE:public=22 deleted_files=0 values=259 handles=33 formats=73 people=1 groups=9 "
    "file:ok=47 assetstore_files_of_no_item=2 type:application/pdf=0",
    "db-1.5/dump-copy-empty.sql": "items=0 files=0 failures=0 exports=1",
    **dict.fromkeys(_VERSION_DUMPS, _DERIVED_COUNTS),
}


def read_export(corpus: Path, name: str) -> Site:
    assetstores = [str(corpus / "db-1.5/assetstore")] if name.startswith("db-") else []
    return load_site([str(corpus / name), *assetstores], (), {}, date.today())


def generate_counter_keys(site: Site) -> Iterator[str]:
    """Yield one counter key for each countable object or property in `site`."""
    for name in ("exports", "communities", "collections", "items", "people", "groups", "formats", "failures"):
        yield from [name] * len(getattr(site, name))
    yield from (cause.replace(" ", "_").replace("blank_", "") for cause in site.excluded.elements())
    yield from (f"failure:{failure.handle}" for failure in site.failures)
    for record in (*site.communities.values(), *site.collections.values(), *site.items.values()):
        yield from ("handles", f"handle:{record.handle}") if record.handle else ()
    for item in site.items.values():
        yield from (item.state, f"item:{item.decision.access}", *["mapped"] * (len(item.parents) > 1))
        yield from (word for key in item.parents for word in ("links", f"in:{key}"))
        for value in item.metadata:
            yield "relations" if value.field.startswith("relation.") else "values"
            yield from ["authorities"] * bool(value.authority)
    transfer_files(files := list_transfers(site), None, Path())
    for transfer in files:
        bundle, check = transfer.file.bundle, transfer.error.code if transfer.error else "ok"
        yield from (
            "files",
            bundle,
            f"{bundle}:{transfer.file.decision.access}",
            f"file:{check}",
            f"type:{transfer.media_type}",
        )


def count_pages(export: Path) -> int:
    with create_temporary_directory() as directory:
        time_ingest(export, output := directory / "out")
        return count_rows(output, "pages")


def _get_metadata_pairs(record: Record) -> list[tuple[str, str]]:
    """Exclude dc.identifier.uri, which the upgrade to DSpace 7 adds to each container."""
    return sorted(value[:2] for value in record.metadata if value.field != "dc.identifier.uri")


def summarize_site(site: Site, with_access: bool) -> object:
    """Return the parts of `site` that must be equal in all schema versions."""
    tree = [
        (record.key, record.parents, _get_metadata_pairs(record))
        for record in (*site.communities.values(), *site.collections.values())
    ]
    items = [(item.key, item.parents, list(item.metadata)) for item in site.items.values()]
    files = [
        (key, file.name, file.md5, file.source.path, file.decision)
        for item in site.items.values()
        for key, file in assign_file_ids(item)
    ]
    people = sorted(person[1:] for person in site.people.values())
    return tree, items, people, files if with_access else None


def main() -> int:
    corpus = create_corpus_parser(__doc__, "the directory of DSpace exports").parse_args().corpus.resolve()
    outcomes = []
    for name, specification in _EXPECTED_COUNTS.items():
        expected = {key: int(count) for key, count in (pair.split("=") for pair in specification.split())}
        actual = Counter(generate_counter_keys(read_export(corpus, name)))
        actual["pages"] = count_pages(corpus / name) if "pages" in expected else 0
        mismatches = [f"{key} is {actual[key]}, not {count}" for key, count in expected.items() if actual[key] != count]
        outcomes.append(not mismatches)
        print(f"{name}: {'; '.join(mismatches) or f'{len(expected)} counts agree'}")
    first = read_export(corpus, _VERSION_DUMPS[0])
    for name in (*_VERSION_DUMPS[1:], "db-1.5/dump-inserts.sql"):
        has_access_cases = name in _VERSION_DUMPS  # The oldest dump predates the access test cases.
        summary = summarize_site(read_export(corpus, name), has_access_cases)
        outcomes.append(summary == summarize_site(first, has_access_cases))
        print(f"{name} {'agrees with' if outcomes[-1] else 'DIFFERS from'} {_VERSION_DUMPS[0]}")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
