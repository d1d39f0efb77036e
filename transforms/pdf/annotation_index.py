"""An index of the annotations of all pages, for document-level extras."""

import functools
import itertools
from collections.abc import Iterator

import pikepdf
from pikepdf import Object

from transforms.pdf import objects
from transforms.pdf.extras.annotations import iterate_annotations


class AnnotationIndex:
    """`attachment_owners` lists the pages and annotations that may have attached files, with their page numbers."""

    def __init__(self, pdf: pikepdf.Pdf, page_count: int) -> None:
        self._pdf, self._page_count = pdf, page_count

    def iterate_pages(self) -> Iterator[Object]:
        return itertools.islice(objects.iterate_pages(self._pdf, 0), self._page_count)

    @property
    def widgets(self) -> set[tuple[int, int]]:
        return self._entries[0]

    @property
    def attachment_owners(self) -> list[tuple[int, Object]]:
        return self._entries[1]

    @functools.cached_property
    def _entries(self) -> tuple[set[tuple[int, int]], list[tuple[int, Object]]]:
        widgets, owners = set(), []
        for page_number, page in enumerate(self.iterate_pages(), 1):
            if "/AF" in page:
                owners.append((page_number, page))
            for annotation, subtype in iterate_annotations(page):
                if subtype == b"/Widget":
                    widgets.add(annotation.objgen)
                elif subtype != b"/Link":
                    owners.append((page_number, annotation))
        return widgets - {(0, 0)}, owners
