"""The persisted options that control what is exposed, and which metadata fields are public."""

import fnmatch
import functools
import re
import unicodedata
from typing import NamedTuple, Self

from schemas.codes import UsageError
from schemas.search import Record
from transforms.filesystems.files import read_json
from transforms.store.output import Output

_FILE_PROPERTY = re.compile(r"(pdf|prism):.*|text:encoding|dc:(rights|identifier|relation|coverage|source)", re.DOTALL)
_LANGUAGE_SUFFIX = re.compile(r"\[[\w-]*\]\s*$")
_DESCRIPTIVE_FIELD = re.compile(
    r"(dc(terms)?)?((sub|alternative)?titles?|titlealternative|(contributor)?(authors?|advisors?|editors?)|creators?"
    r"|contributors?|supervisors?|date|year|(date)?(issued|published|created)|publication(date|year)|issuedate"
    r"|(description)?abstract|description|subjects?|keywords?|language(iso)?|publisher|(document)?type|genre|journal"
    r"|series|volume|issue|edition|department|faculty|institution|degree|collection|licen[cs]e"
    r"|(identifier)?(doi|isbn|issn|citation)|titre|titel|titulo|titolo|auteur|autor|autore|datum|fecha|annee|jahr|ano)"
)


def _normalize_field_name(name: str) -> str:
    return re.sub(r"[^\w*]|_", "", unicodedata.normalize("NFKD", _LANGUAGE_SUFFIX.sub("", name)).casefold())


@functools.lru_cache(4096)
def matches_field(name: str, patterns: tuple[str, ...]) -> bool:
    """Case, accents, punctuation and a suffix such as `[en]` are ignored. `*` matches any characters."""
    return any(fnmatch.fnmatchcase(_normalize_field_name(name), _normalize_field_name(text)) for text in patterns)


class Policy(NamedTuple):
    hide_fields: tuple[str, ...]
    publish_fields: tuple[str, ...]
    has_password_file: bool

    @classmethod
    def read(cls, output: Output) -> Self:
        try:
            options = dict(read_json(output.marker).get("options", {}))
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(f"{output.marker} is damaged. Restore it, or write to a new directory.") from error
        has_password_file = any(scope.get("password_file") for scope in (options, *options.get("overrides", ())))
        return cls(tuple(options.get("hide_fields", ())), tuple(options.get("publish_fields", ())), has_password_file)

    def is_public_field(self, name: str) -> bool:
        """Whether a field of `documents.metadata` or `documents.xmp` may be shown."""
        return not matches_field(name, self.hide_fields) and (
            _FILE_PROPERTY.fullmatch(name) is not None
            or matches_field(name, self.publish_fields)
            or _DESCRIPTIVE_FIELD.fullmatch(_normalize_field_name(name)) is not None
        )

    def redact_record(self, record: Record) -> Record:
        return record._replace(metadata=tuple(pair for pair in record.metadata if self.is_public_field(pair[0])))
