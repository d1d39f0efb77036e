"""Traverse a page's annotations once, for its extras and for the images in their appearance streams."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pikepdf import Array, Object

from schemas.document import Page
from schemas.extras import Extra, ExtraKind
from schemas.geometry import CoordinateTransform
from schemas.monitoring import Step
from schemas.protocols import Context
from transforms.pdf import objects, values
from transforms.pdf.destinations import DestinationResolver
from transforms.pdf.extras import actions, fields
from transforms.pdf.extras.collector import ExtrasCollector

_NO_BOX: tuple[float, ...] = (float("nan"),) * 4
_PAGE_NUMBER_INDEX = Extra._fields.index("page_number")


def iterate_annotations(page: Object) -> Iterator[tuple[Object, bytes]]:
    """Yield each annotation of `page` with its subtype."""
    for annotation in objects.list_dictionaries(page.get("/Annots")):
        yield annotation, objects.get_name(annotation.get("/Subtype"))


class AnnotationReader:
    def __init__(self, destinations: DestinationResolver, context: Context) -> None:
        self._options, self._monitor, self._destinations = context.options, context.monitor, destinations

    def add_extras(self, page: Page, dictionary: Object, transform: CoordinateTransform) -> list[Object]:
        """Add the page's rows of `extras`, and return the annotations whose appearance may contain an image."""
        number = page.number
        collector, with_appearance, boxes = ExtrasCollector(), [], []
        with collector.record_errors("The page's annotations", number):
            self._monitor.begin_step(Step.EXTRAS, number)
            if self._options.actions:
                collector.add_rows(actions.read_page_actions(dictionary))
                boxes += [_NO_BOX] * len(collector.rows)
            visited = values.VisitedSet()
            for annotation, subtype in iterate_annotations(dictionary):
                if subtype != b"/Popup" and visited.mark_visited(annotation):
                    if subtype != b"/Link":
                        with_appearance.append(annotation)
                    collector.add_rows(self._read_rows(annotation, subtype))
                    boxes += [_get_rectangle(annotation)] * (len(collector.rows) - len(boxes))
        boxes += [_NO_BOX] * (len(collector.rows) - len(boxes))
        if boxes:
            pairs = zip(collector.rows, _transform_rectangles(boxes, transform), strict=True)
            page.rows["extras"] = [Extra._make((*row[:_PAGE_NUMBER_INDEX], number, *box)) for row, box in pairs]
        page.problems += collector.problems
        return with_appearance

    def _read_rows(self, annotation: Object, subtype: bytes) -> Iterator[Extra]:
        if subtype == b"/Widget":
            if self._options.form_fields and (field := fields.read_widget_field(annotation)):
                yield field
        elif self._options.annotations and subtype == b"/Link":
            address, name, page = self._destinations.resolve_target(annotation)
            description = values.read_text(annotation.get("/Contents"))
            yield Extra(ExtraKind.LINK, name, address, description, target_page=page)
        elif self._options.annotations:
            kind, subject, author = (values.read_text(annotation.get(key)) for key in ("/Subtype", "/Subj", "/T"))
            text = values.read_text(annotation.get("/Contents")) or values.read_rich_text(annotation.get("/RC"))
            yield Extra(ExtraKind.ANNOTATION, kind, text, subject, author)
        if self._options.actions:
            yield from actions.read_annotation_actions(annotation)


def _get_rectangle(annotation: Object) -> tuple[float, ...]:
    if not isinstance(rectangle := annotation.get("/Rect"), Array) or len(rectangle) != 4:
        return _NO_BOX
    try:  # Parsing the serialized array is four times as fast as iterating over it.
        return tuple(map(float, rectangle.unparse(resolved=True)[1:-1].split()))
    except ValueError:
        return tuple(objects.get_numbers(annotation, "/Rect")) or _NO_BOX


def _transform_rectangles(rectangles: list[tuple[float, ...]], transform: CoordinateTransform) -> list[Any]:
    """Return the page box of each of `rectangles`, which may be given by any two opposite corners."""
    with np.errstate(all="ignore"):
        corners = np.array(rectangles, np.float32).T
        low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
        boxes = transform.transform_boxes(np.array([low[0], high[1], high[0], low[1]]))
    rows: list[Any] = transform.clip_boxes(boxes).astype(float).round(2).T.tolist()
    for index in np.flatnonzero(~np.isfinite(boxes).all(axis=0)).tolist():
        rows[index] = (None,) * 4
    return rows
