"""The options for web pages, plain text and records that contain HTML."""

from typing import Literal

from pydantic import ValidationError, field_validator

from schemas.boilerpipe import parse_filter_chain
from schemas.fields import Options, option

# The parameters of SMILA's BoilerpipePipelet. A record may set all but `filter` for itself.
PIPELET_PARAMETERS = {
    "inputType": "html_input_type",
    "outputType": "html_output_type",
    "inputName": "html_field",
    "outputName": "html_output_field",
    "encodingAttribute": "encoding_field",
    "defaultEncoding": "default_encoding",
    "maxParserBlocks": "max_parser_blocks",
    "filter": "boilerpipe_filters",
}


def check_encoding(value: str | None) -> str | None:
    if not value:
        return None
    from w3lib.encoding import resolve_encoding

    if not resolve_encoding(value):
        raise ValueError(f"{value!r} is not the name of an encoding on the web, such as utf-8 or windows-1252")
    return value


class HtmlOptions(Options, title="HTML and plain text"):
    html: Literal["main", "all"] = option("main", "the article of a web page; all its visible text")
    boilerpipe_filters: tuple[str, ...] = option(
        (), "find the article with these extractors and filters of Boilerpipe", "NAME", flag="boilerpipe-filter"
    )
    max_parser_blocks: int = option(20_000, "stop parsing a page after N blocks of text; negative for never", "N")
    default_encoding: str | None = option(None, "for a file that does not state its own", "NAME")
    html_field: str | None = option(None, "read JSON Lines and Parquet records, whose HTML is in this field", "NAME")
    encoding_field: str | None = option(None, "the field that names a record's encoding", "NAME", hidden=True)
    html_input_type: Literal["attribute", "attachment"] = option(
        "attribute", "as an attachment, the HTML in a JSON record may be in base64", hidden=True
    )
    html_output_field: str = option("text", "where ExtractHtml puts the text", flag="", min_length=1)
    html_output_type: Literal["attribute", "attachment"] = option("attribute", "whether as text or as bytes", flag="")

    @field_validator("boilerpipe_filters")
    @classmethod
    def _parse_filters(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        return parse_filter_chain(value)

    @field_validator("html_input_type", "html_output_type", mode="before")
    @classmethod
    def _convert_to_lowercase(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    _check_encoding = field_validator("default_encoding")(check_encoding)


def format_parameter_error(error: ValidationError) -> str:
    """Format the first validation error, using the pipelet's name of the parameter."""
    first = error.errors()[0]
    key = next(key for key, name in PIPELET_PARAMETERS.items() if name == first["loc"][0])
    return f"{key}: {first['msg'].removeprefix('Value error, ')}"
