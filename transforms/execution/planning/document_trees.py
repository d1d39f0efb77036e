"""A document tree is an input file with its attachments. It is extracted, replaced and removed as a unit."""

from collections.abc import Iterable, Iterator, Mapping

from schemas.records import PageRange, PageRangeResult
from schemas.sources import Source
from transforms.execution.planning.ranges import list_following_ranges

CompletedRanges = Mapping[tuple[str, int], PageRangeResult]  # By `doc_id` and `start`.


def list_attached_sources(parent: Source, first_result: PageRangeResult) -> list[Source]:
    """Return the attachments of `first_result`. Each inherits the fields of `parent`, including its access."""
    return [
        parent._replace(attachment_chain=(*parent.attachment_chain, attachment), size=attachment.size)
        for attachment in first_result.attachments
    ]


def walk_document_trees(sources: Iterable[Source], completed: CompletedRanges) -> Iterator[Source]:
    """Yield `sources` and the attachments that their `completed` ranges have found, recursively."""
    for source in sources:
        yield source
        if first_result := completed.get((source.doc_id, 0)):
            yield from walk_document_trees(list_attached_sources(source, first_result), completed)


def list_remaining_ranges(source: Source, completed: CompletedRanges) -> list[PageRange]:
    doc_id = source.doc_id
    if (first_result := completed.get((doc_id, 0))) is None:
        return [PageRange(source)]
    following = list_following_ranges(source, first_result)
    return [page_range for page_range in following if (doc_id, page_range.start) not in completed]
