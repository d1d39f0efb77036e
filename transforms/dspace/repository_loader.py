"""Load the site that the inputs describe, without running a job."""

import itertools
from collections.abc import Mapping, Sequence
from datetime import date

from schemas.codes import UsageError
from transforms.dspace.discovery import Discovery
from transforms.dspace.export_ordering import drop_outdated_items
from transforms.dspace.identity import reject_other_sites
from transforms.dspace.listings import collect_listings, find_delisted, withdraw_records
from transforms.dspace.merging import Site, merge_exports
from transforms.dspace.model import ReadFailure
from transforms.sources.members import expand_source
from transforms.sources.sibling_records import find_sibling_records
from transforms.sources.walking import walk_input


def load_site(
    inputs: Sequence[str],
    databases: Sequence[str],
    stores: Mapping[int, str],
    today: date,
    embargo_fields: Sequence[str] = (),
    default_encoding: str | None = None,
) -> Site:
    files = {file.path: file for input_path in inputs for file in walk_input(input_path)}
    sources = [source for file in files.values() for source in ([file] if file.problem else expand_source(file))]
    discovery = Discovery([*sources, *find_sibling_records(sources, inputs)], databases, stores, default_encoding)
    if messages := reject_other_sites(discovery.exports, {}):
        raise UsageError(messages[0])
    drop_outdated_items(discovery.exports, {})
    site = merge_exports(discovery.exports, today, embargo_fields)
    withdraw_records(site, find_delisted(site, {}, collect_listings(site)))
    for source in itertools.filterfalse(discovery.tree.is_claimed, sources):
        if source.problem:  # It may have been a package.
            site.failures.append(ReadFailure(source, source.problem))
        else:
            site.excluded["files of no export"] += 1
    return site
