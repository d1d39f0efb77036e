"""Remove the documents that match patterns from an output."""

from collections.abc import Sequence

from schemas.codes import UsageError
from schemas.job import Job
from schemas.patterns import matches_pattern
from schemas.records import CatalogueChanges
from schemas.sources import Source, escape_invalid_utf8
from transforms.execution.planning.revocation import commit_revocations
from transforms.sources.walking import is_within, to_absolute_path
from transforms.store import staging
from transforms.store.manifest import read_manifest
from transforms.store.output import Output


def remove_documents(job: Job, patterns: Sequence[str], dry_run: bool) -> list[str]:
    """Return the addresses of the matching input files. Raise UsageError if a pattern matches none."""
    output = Output(job.output)
    entries = list(read_manifest(output))
    results = (result for task_result in staging.read_earlier_results(output) for result in task_result.results)
    root_results = (result for result in results if result.is_root)
    sources = {result.doc_id: source for result, source in staging.read_sources(output, root_results)}
    sources |= {entry.doc_id: entry.source for entry in entries}
    doc_ids = set()
    for pattern in patterns:
        if not (selected_ids := _select_documents(pattern, sources)):
            descendants = {member.doc_id: member.source for entry in entries for member in entry.descendants}
            if attached := _select_documents(pattern, descendants):
                parent = descendants[attached[0]]._replace(attachment_chain=()).address
                raise UsageError(f"{pattern!r} matches only an attachment of {parent}. Remove that file instead.")
            raise UsageError(f"No document in {output.root} matches {pattern!r}. Nothing was removed.")
        doc_ids.update(selected_ids)
    if not dry_run:
        removals = [(entry, None) for entry in entries if entry.doc_id in doc_ids]
        commit_revocations(job, removals, lambda: CatalogueChanges((), (), ()), doc_ids)
    return sorted(sources[doc_id].address for doc_id in doc_ids)


def _select_documents(pattern: str, sources: dict[str, Source]) -> list[str]:
    """A `doc_id`, a handle or a path matches exactly. Only other text is a file pattern."""
    if not pattern.strip():
        raise UsageError("PATTERN is empty.")
    path = escape_invalid_utf8(to_absolute_path(pattern))
    exact_ids = [
        doc_id
        for doc_id, source in sources.items()
        if pattern in (doc_id, source.bitstream and source.bitstream.handle)
        or is_within(source.address, path)
        or source.address.startswith(f"{path}!/")
    ]
    if exact_ids or not pattern.strip("./"):
        return exact_ids
    return [doc_id for doc_id, source in sources.items() if matches_pattern(pattern, source.address, source.filename)]
