"""Options from a configuration of SMILA's BoilerpipePipelet: a single invocation or a full pipeline."""

from pathlib import Path
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pydantic import ValidationError

from schemas.codes import UsageError
from schemas.html import PIPELET_PARAMETERS, HtmlOptions, format_parameter_error
from transforms.configuration.names import find_closest_name

_PIPELET = "BoilerpipePipelet"
_ERROR_HANDLING = "_failOnError"  # Ignored: a bad record always becomes a row of `errors`.


def parse_pipelet_options(path: Path, content: bytes) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for parameter in _find_parameters(path, _parse_xml(path, content)):
        key = parameter.get("key", "").strip()
        if key == _ERROR_HANDLING:
            continue
        if key not in PIPELET_PARAMETERS:
            raise UsageError(
                f"{path}: there is no parameter {key!r}. Did you mean {find_closest_name(key, PIPELET_PARAMETERS)}?"
            )
        name = PIPELET_PARAMETERS[key]
        values = [text for part in parameter.iter() if (text := (part.text or "").strip())]
        if key == "filter":
            options[name] = [*options.get(name, ()), *values]
        elif any(options.setdefault(name, value) != value for value in values):
            raise UsageError(f"{path}: {key} has more than one value.")
    options["boilerpipe_filters"] = options.get("boilerpipe_filters") or ["ArticleExtractor"]
    try:
        return HtmlOptions(**options).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UsageError(f"{path}: {format_parameter_error(error)}") from None


def _parse_xml(path: Path, content: bytes) -> Element:
    """Parse `content` without namespaces, since a snippet uses prefixes that only its enclosing file declares."""

    def refuse_entity(*_: object) -> NoReturn:
        raise UsageError(f"{path} declares XML entities, which are not expanded.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda name, attributes: builder.start(name.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda name: builder.end(name.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise UsageError(f"{path} is not well-formed XML: {error}.") from None
    return builder.close()


def _find_parameters(path: Path, root: Element) -> list[Element]:
    if root.tag == "configuration":
        return list(root)
    calls = [
        call
        for call in root.iter("invokePipelet")
        if any(pipelet.get("class", "").strip().endswith(_PIPELET) for pipelet in call.iter("pipelet"))
    ]
    if len(calls) != 1:
        raise UsageError(f"{path} must have one <proc:invokePipelet> for {_PIPELET}, and it has {len(calls)}.")
    return calls[0].findall("configuration/*")
