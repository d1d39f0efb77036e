"""Distinguish deleted input files from those that are only unreachable."""

import functools
import os
from collections.abc import Collection, Iterable, Iterator

from schemas.addresses import is_bucket_path
from schemas.job import Job
from schemas.sources import Member, Source
from transforms.sources.walking import covers_path, is_glob, iter_ancestors

_Location = tuple[str, tuple[Member, ...]]

_MIN_ARCHIVE_BYTES = 512  # An archive that is truncated below this size may not be detected as one.


class DeletionDetector:
    """`readable_inputs` are those with a readable file. `missing_count` counts deleted files that are not pruned."""

    def __init__(self, job: Job, sources: Iterable[Source], readable_inputs: Collection[str]) -> None:
        self._job, self._sources, self._readable_inputs = job, sources, readable_inputs
        self.missing_count = 0

    def is_deleted(self, source: Source) -> bool:
        """Return True if this run would have found the committed `source` if it still existed."""
        if not self._is_under_inputs(source) or _is_unmounted(source):
            return False
        unreadable, _, unmatched_globs = self._listing_summary
        parents = [*((directory, ()) for directory in iter_ancestors(source.path)), *_list_parent_archives(source)]
        return unreadable.isdisjoint(parents) and not any(covers_path(glob, source.path) for glob in unmatched_globs)

    def is_unmounted(self, source: Source) -> bool:
        """Return True if the committed `source` is under the inputs, on an unmounted file system."""
        return self._is_under_inputs(source) and _is_unmounted(source)

    def should_remove(self, source: Source) -> bool:
        """Return True to remove the committed `source`, which this run did not find."""
        if self._job.sample is not None:
            return False
        _, archives, _ = self._listing_summary
        if (source.path, source.members) in archives:  # It is the error row of an archive that is now readable.
            return True
        if not self.is_deleted(source):
            return False
        # The row of a listing error has no content to lose.
        if self._job.prune or source.problem:
            return True
        self.missing_count += 1
        return False

    def _is_under_inputs(self, source: Source) -> bool:
        may_be_directory = source.problem is not None
        return any(
            source.list_path == input_path
            if input_path == self._job.input_list
            else covers_path(input_path, source.path, include_ancestors=may_be_directory)
            for input_path in self._readable_inputs
        )

    @functools.cached_property
    def _listing_summary(self) -> tuple[set[_Location], set[_Location], list[str]]:
        unreadable: set[_Location] = set()
        archives: set[_Location] = set()
        for source in self._sources:
            if source.problem or source.size < _MIN_ARCHIVE_BYTES:
                unreadable.add((source.path, source.members))
            archives.update(_list_parent_archives(source))
        globs = [path for path, _ in unreadable if (os.path.isabs(path) or is_bucket_path(path)) and is_glob(path)]
        return unreadable, archives, globs


def _list_parent_archives(source: Source) -> Iterator[_Location]:
    return ((source.path, source.members[:depth]) for depth in range(len(source.members)))


def _is_unmounted(source: Source) -> bool:
    return bool(source.mount_point) and not os.path.ismount(source.mount_point)
