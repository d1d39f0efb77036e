"""Convert the files of a site to job sources, each with the metadata and access of its item."""

from collections.abc import Iterator
from datetime import date

from schemas.access import Access, AccessDecision
from schemas.codes import Stage
from schemas.sources import BitstreamRecord, ProcessingMode, Source, compute_hash, is_original
from transforms.dspace.fields import IsHidden, get_title
from transforms.dspace.merging import Site, assign_file_ids
from transforms.sources.fixity import find_size_error


def list_site_sources(site: Site, is_hidden: IsHidden, include_closed: bool) -> Iterator[Source]:
    for item in site.items.values():
        is_restricted = item.decision.is_restricted
        has_title = item.files and (include_closed or not is_restricted)
        title = get_title(value for value in item.metadata if not is_hidden(value)) if has_title else ""
        for doc_id, file in assign_file_ids(item):
            source, format_name = file.source, file.format.name if file.format else ""
            if not source.problem and (error := find_size_error(source.size, file.size)):
                source = source._replace(problem=error.to_problem(Stage.FIND))
            record = BitstreamRecord(
                doc_id, file.name, item.key, item.handle, file.bundle, title, format_name, file.md5, is_restricted
            )
            yield source._replace(bitstream=apply_decision(record, file.decision, item.decided_by, include_closed))
    for source, problem, handle, label in site.failures:
        bitstream = BitstreamRecord(compute_hash("flaw", source.doc_id, label), source.filename, handle=handle)
        yield source._replace(problem=problem, bitstream=bitstream, size=0)


def mark_unknown_access(source: Source) -> Source:
    """For a file of an assetstore without its database, or of an AIP without its record."""
    return source._replace(bitstream=BitstreamRecord(source.doc_id, source.filename))


def apply_decision(
    bitstream: BitstreamRecord, decision: AccessDecision, kind: str, include_closed: bool
) -> BitstreamRecord:
    """Return `bitstream` with `decision`, which comes from an export of `kind`, and the resulting processing mode."""
    mode = ProcessingMode.WITHHOLD if decision.is_restricted and not include_closed else ProcessingMode.EXTRACT
    return bitstream._replace(
        access=decision.access.value,
        embargo_until=str(decision.embargo_until or ""),
        public_until=str(decision.public_until or ""),
        decided_by=kind,
        mode=mode if is_original(bitstream.bundle) else ProcessingMode.CHECK,
    )


def get_decision(bitstream: BitstreamRecord) -> AccessDecision:
    days = (date.fromisoformat(day) if day else None for day in (bitstream.embargo_until, bitstream.public_until))
    return AccessDecision(Access(bitstream.access), *days)
