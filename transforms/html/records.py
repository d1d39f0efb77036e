"""Reading of a record that contains HTML, compatible with SMILA's BoilerpipePipelet."""

import base64
import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from schemas.codes import Code, InputError
from schemas.html import PIPELET_PARAMETERS, HtmlOptions, format_parameter_error
from transforms.html.page import WebPage, read_page

_PARAMETERS = "_parameters"
_MAX_FIELD_LENGTH = 10_000

Record = Mapping[str, Any]


def read_record(record: object, options: HtmlOptions) -> tuple[WebPage, str | bytes, HtmlOptions]:
    """Return the extracted page, its HTML, and `options` with the overrides of `record`."""
    if not isinstance(record, Mapping):
        raise InputError(Code.BAD_RECORD, "The record is not an object with named fields.")
    options = _merge_options(record, options)
    if not (name := options.html_field):
        raise InputError(Code.BAD_RECORD, "inputName is not set, so the field with the HTML is unknown.")
    content = _get_field(record, name)
    if content is None:
        raise InputError(Code.BAD_RECORD, f"The record has no value for the field {name!a}.")
    if not isinstance(content, str | bytes):
        raise InputError(Code.BAD_RECORD, f"The field {name!a} is neither text nor bytes.")
    if isinstance(content, str) and options.html_input_type == "attachment":
        content = _decode_attachment(content)
    declared = _get_field(record, options.encoding_field) if options.encoding_field else None
    return read_page(content, options, declared if isinstance(declared, str) else None), content, options


def iter_metadata_fields(record: Record, options: HtmlOptions) -> Iterator[tuple[str, str]]:
    """Yield the non-HTML fields of `record` as text, except bytes and values over `_MAX_FIELD_LENGTH`."""
    for name, value in record.items():
        if name not in (options.html_field, _PARAMETERS) and value is not None and not isinstance(value, bytes):
            text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else str(value)
            if len(text) <= _MAX_FIELD_LENGTH:
                yield name.encode(errors="replace").decode(), text.encode(errors="replace").decode()


def _get_field(record: Record, name: str) -> object:
    """Return the field `name`. If there is no field `a.b`, return the field `b` of the nested object `a`."""
    outer, _, inner = name.partition(".")
    if name not in record and isinstance(record.get(outer), Mapping):
        return _get_field(record[outer], inner)
    return record.get(name)


def _decode_attachment(text: str) -> str | bytes:
    """Decode `text` if it is base64-encoded HTML. Base64 contains no `<`, so it is never mistaken for HTML."""
    with contextlib.suppress(ValueError):
        if b"<" in (content := base64.b64decode(text.replace("\n", ""), validate=True)):
            return content
    return text


def _merge_options(record: Record, options: HtmlOptions) -> HtmlOptions:
    if (parameters := record.get(_PARAMETERS)) is None:
        return options
    if not isinstance(parameters, Mapping):
        raise InputError(Code.BAD_RECORD, f"The field {_PARAMETERS} is not an object.")
    overrides = {name: parameters[key] for key, name in PIPELET_PARAMETERS.items() if parameters.get(key) is not None}
    overrides.pop("boilerpipe_filters", None)
    try:
        return HtmlOptions(**{name: getattr(options, name) for name in HtmlOptions.model_fields} | overrides)
    except ValidationError as error:
        raise InputError(Code.BAD_RECORD, f"In {_PARAMETERS}, {format_parameter_error(error)}.") from None
