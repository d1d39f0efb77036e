"""Locate images by parsing content streams. This covers inline images, stencils, patterns and annotations."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import pikepdf
from pikepdf import Dictionary, Name, Object, Stream

from schemas import limits
from schemas.geometry import IDENTITY, Matrix, compute_bounds, multiply_matrices
from transforms.pdf import objects
from transforms.pdf.content import ContentScanner, get_form_resources

_DEVICE_FILLS = {"g": Name.DeviceGray, "rg": Name.DeviceRGB, "k": Name.DeviceCMYK}
_IMAGE_OPERATORS = "q Q cm Do BI ID EI g rg k cs sc scn"
_FILL_OPERATORS = ("f", "F", "f*", "B", "B*", "b", "b*")
_SEGMENT_OPERATORS = frozenset(("re", "m", "l", "c", "v", "y"))
_PATH_OPERATORS = " ".join(("n S s", *_SEGMENT_OPERATORS, *_FILL_OPERATORS))
_HIDDEN_FLAGS = 2 | 32


class Fill(NamedTuple):
    space: Object = Name.DeviceGray
    colour: tuple[float, ...] = (0.0,)
    pattern: Stream | None = None


class Placement(NamedTuple):
    """`matrix` maps the unit square to the page's user space. `fill` is the colour of a stencil."""

    image: Stream
    matrix: Matrix
    fill: Fill = Fill()


class PlacementTracer:
    def __init__(self, pdf: pikepdf.Pdf, scanner: ContentScanner) -> None:
        self._pdf, self._scanner = pdf, scanner
        self._inline: dict[bytes, Stream] = {}
        self._form_stack: list[tuple[int, int]] = []

    def trace_page(self, page: Object) -> Iterator[Placement]:
        parts = [part for part in objects.list_content_streams(page) if part is not None]
        if parts:
            combined = Dictionary(Type=Name.Page, Contents=pikepdf.Array(parts))
            yield from self._trace_content(combined, objects.get_resources(page), IDENTITY, Fill())

    def trace_annotations(self, annotations: list[Object]) -> Iterator[Placement]:
        for annotation in annotations:
            if annotation.get_int("/F", 0) & _HIDDEN_FLAGS:
                continue
            appearance = objects.get_dictionary(annotation, "/AP").get("/N")
            if isinstance(appearance, Dictionary) and isinstance(state := annotation.get("/AS"), Name):
                appearance = appearance.get(state)
            if isinstance(appearance, Stream):
                matrix = _compute_appearance_matrix(appearance, annotation)
                yield from self._trace_form(appearance, Dictionary(), matrix, Fill())

    def _trace_form(self, form: Stream, parent_resources: Object, matrix: Matrix, fill: Fill) -> Iterator[Placement]:
        summary = self._scanner.summarize_form(form, parent_resources)
        is_recursive = form.objgen in self._form_stack or len(self._form_stack) >= limits.FORM_DEPTH
        if (summary.images or summary.needs_parsing or fill.pattern is not None) and not is_recursive:
            self._form_stack.append(form.objgen)
            try:
                matrix = multiply_matrices(objects.get_form_matrix(form), matrix)
                yield from self._trace_content(form, get_form_resources(form, parent_resources), matrix, fill)
            finally:
                self._form_stack.pop()

    def _trace_content(self, content: Object, resources: Object, matrix: Matrix, fill: Fill) -> Iterator[Placement]:
        follows_paths = "/Pattern" in resources or fill.pattern is not None
        state_stack: list[tuple[Matrix, Fill]] = []
        path: list[Any] = []
        operators = f"{_IMAGE_OPERATORS} {_PATH_OPERATORS}" if follows_paths else _IMAGE_OPERATORS
        for instruction in _parse_instructions(content, operators):
            operator = str(instruction.operator)
            if operator in _SEGMENT_OPERATORS:
                path.append(instruction)
            elif operator == "q":
                state_stack.append((matrix, fill))
            elif operator == "Q":
                matrix, fill = state_stack.pop() if state_stack else (matrix, fill)
            elif operator == "cm":
                matrix = multiply_matrices(objects.parse_matrix(list(instruction.operands)[-6:]), matrix)
            elif operator == "INLINE IMAGE":
                yield Placement(self._convert_inline_image(instruction.iimage, resources), matrix, fill)
            elif operator == "Do":
                target = _get_resource(resources, "/XObject", list(instruction.operands))
                if isinstance(target, Stream) and objects.get_name(target.get("/Subtype")) == b"/Form":
                    yield from self._trace_form(target, resources, matrix, fill)
                elif isinstance(target, Stream):
                    yield Placement(target, matrix, fill)
            elif operator in (*_DEVICE_FILLS, "cs", "sc", "scn"):
                fill = _update_fill(fill, operator, list(instruction.operands), resources)
            else:
                if operator in _FILL_OPERATORS and fill.pattern is not None and (points := _list_path_points(path)):
                    area = multiply_matrices(_compute_bounding_matrix(points), matrix)
                    yield from self._trace_pattern(fill.pattern, resources, area)
                path = []

    def _trace_pattern(self, pattern: Stream, resources: Object, area: Matrix) -> Iterator[Placement]:
        """Yield one placement for each image in `pattern`, covering the entire filled `area`."""
        left, top, right, bottom = compute_bounds(area)
        for placement in self._trace_form(pattern, resources, IDENTITY, Fill()):
            is_upside_down = placement.matrix[3] < 0
            y, height = (top, bottom - top) if is_upside_down else (bottom, top - bottom)
            yield placement._replace(matrix=(right - left, 0, 0, height, left, y))

    def _convert_inline_image(self, inline: pikepdf.PdfInlineImage, resources: Object) -> Stream:
        space = inline.obj.get("/ColorSpace")
        if (named := _get_resource(resources, "/ColorSpace", [space])) is not None:
            inline.obj.ColorSpace = named
        elif isinstance(space, pikepdf.Array) and (base := _get_resource(resources, "/ColorSpace", [*space][1:2])):
            space[1] = base
        raw = inline.read_raw_bytes()
        key = inline.obj.unparse() + raw
        if key not in self._inline:
            self._inline[key] = Stream(self._pdf, raw, inline.obj)
        return self._inline[key]


def _parse_instructions(content: Object, operators: str) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        return list(pikepdf.parse_content_stream(content, operators))


def _get_resource(resources: Object, kind: str, operands: list[Any]) -> Object | None:
    has_name = operands and objects.get_name(operands[-1])
    return objects.get_dictionary(resources, kind).get(operands[-1]) if has_name else None


def _update_fill(fill: Fill, operator: str, operands: list[Any], resources: Object) -> Fill:
    if operator == "cs":
        space = _get_resource(resources, "/ColorSpace", operands)
        return Fill(space, ()) if space is not None else Fill(operands[-1], ()) if operands else Fill()
    if isinstance(pattern := _get_resource(resources, "/Pattern", operands), Stream):
        return Fill(pattern=pattern)
    return Fill(_DEVICE_FILLS.get(operator, fill.space), tuple(objects.parse_numbers(operands)))


def _list_path_points(path: list[Any]) -> list[float]:
    points: list[float] = []
    for segment in path:
        values = objects.parse_numbers(list(segment.operands))
        if str(segment.operator) == "re" and len(values) == 4:
            points += values[0], values[1], values[0] + values[2], values[1] + values[3]
        elif len(values) % 2 == 0:
            points += values
    return points


def _compute_bounding_matrix(points: list[float]) -> Matrix:
    """Return the matrix that maps the unit square to the bounding box of `points`, given as x, y, x, y."""
    xs, ys = points[::2], points[1::2]
    return max(xs) - min(xs), 0, 0, max(ys) - min(ys), min(xs), min(ys)


def _compute_appearance_matrix(appearance: Stream, annotation: Object) -> Matrix:
    """Return the matrix that maps the transformed /BBox of `appearance` to the /Rect of `annotation`."""
    box, rectangle = objects.get_numbers(appearance, "/BBox"), objects.get_numbers(annotation, "/Rect")
    if len(box) != 4 or len(rectangle) != 4:
        return IDENTITY
    box_matrix = multiply_matrices(_compute_bounding_matrix(box), objects.get_form_matrix(appearance))
    left, top, right, bottom = compute_bounds(box_matrix)
    width, height = (right - left) or 1, (top - bottom) or 1
    to_unit_square = 1 / width, 0, 0, 1 / height, -left / width, -bottom / height
    return multiply_matrices(to_unit_square, _compute_bounding_matrix(rectangle))
