"""The subset of PostgreSQL syntax that dumps use: statement boundaries, identifiers and literals."""

import re
from collections.abc import Iterator

from transforms.dspace.database.columns import Cell
from transforms.dspace.database.tables import unescape_bytes

NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'

_OPENING = re.compile(r"""(?<![\w$])[Ee]'|['";]|--|/\*|(?<![\w$])\$(?:[^\W\d]\w*)?\$""")
_REST_OF_ESCAPED_STRING = re.compile(r"(?:[^'\\]++|\\.|'')*+'", re.DOTALL)
_PLAIN_STRING = r"'(?:[^']++|'')*+'"
_ESCAPED_STRING = r"'(?:[^'\\]++|\\.|'')*+'"
_TOKENS = {
    is_standard: re.compile(
        rf"[Ee]{_ESCAPED_STRING}|{_PLAIN_STRING if is_standard else _ESCAPED_STRING}|[(),]|[^\s(),']+", re.DOTALL
    )
    for is_standard in (True, False)
}
_UNICODE_OR_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|\\.|''", re.DOTALL)
_CONSTRAINTS = ("constraint", "primary", "unique", "foreign", "check", "exclude", "like")


class StatementSplitter:
    """Splits a script that is fed line by line. Unless `is_standard`, a backslash escapes in every string literal."""

    def __init__(self) -> None:
        self.is_standard = True
        self._parts: list[str] = []
        self._terminator = ""
        self._is_escaped = False

    @property
    def is_between_statements(self) -> bool:
        return not self._parts and not self._terminator

    def feed_line(self, line: str) -> Iterator[str]:
        """Yield the statements that end in `line`, without their comments."""
        start = position = 0
        while position < len(line):
            if self._terminator:
                is_comment = self._terminator == "*/"
                position = self._find_terminator(line, position)
                start = position if is_comment else start
            elif (match := _OPENING.search(line, position)) is None:
                break
            elif match[0] in (";", "--", "/*"):
                self._append_text(line[start : match.start()] + " ")
                start = position = len(line) if match[0] == "--" else match.end()
                self._terminator = "*/" if match[0] == "/*" else ""
                if match[0] == ";":
                    statement, self._parts = "".join(self._parts).strip(), []
                    yield statement
            else:
                position, self._terminator = match.end(), match[0].lstrip("Ee")
                self._is_escaped = self._terminator == "'" and (match[0] != "'" or not self.is_standard)
        self._append_text(line[start:])

    def _append_text(self, text: str) -> None:
        if self._parts or text.strip():
            self._parts.append(text)

    def _find_terminator(self, line: str, position: int) -> int:
        if self._is_escaped and self._terminator == "'":
            match = _REST_OF_ESCAPED_STRING.match(line, position)
            end = match.end() if match else -1
        elif (end := line.find(self._terminator, position)) >= 0:
            end += len(self._terminator)
        if end < 0:
            return len(line)
        self._terminator = ""
        return end


def parse_name(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if text.startswith('"') else text.lower()


def parse_columns(body: str) -> list[str]:
    """Return the column names in `body`, the text after the opening parenthesis of CREATE TABLE."""
    names, depth, expects_name = [], 0, True
    for token in re.findall(rf"{_PLAIN_STRING}|{NAME}|[(),]", body):
        if expects_name and token.lower() not in _CONSTRAINTS and token != ")":
            names.append(parse_name(token))
        depth += (token == "(") - (token == ")")
        if depth < 0:
            break
        expects_name = token == "," and not depth
    return names


def parse_value_rows(text: str, is_standard: bool) -> Iterator[list[Cell]]:
    """Parse the `text` after VALUES. The cast in a literal such as `'2030-01-01'::date` is ignored."""
    row: list[Cell] = []
    depth, has_cell = 0, False
    for token in _TOKENS[is_standard].findall(text):
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
            if not depth:
                yield row
                row, has_cell = [], False
        elif token == ",":
            has_cell = has_cell and depth > 1
        elif not depth:  # ON CONFLICT follows the rows.
            return
        elif not has_cell:
            row.append(_parse_literal(token, is_standard))
            has_cell = True


def _parse_literal(token: str, is_standard: bool) -> Cell:
    if not token.endswith("'"):
        word = token.partition("::")[0]
        return None if word.upper() in ("NULL", "DEFAULT") else word
    body = token[token.index("'") + 1 : -1]
    if is_standard and token[0] == "'":
        return body.replace("''", "'")
    return unescape_bytes(_UNICODE_OR_ESCAPE.sub(_convert_to_byte_escapes, body).encode()).decode(errors="replace")


def _convert_to_byte_escapes(match: re.Match[str]) -> str:
    if digits := match[1] or match[2]:
        return "".join(f"\\x{byte:02x}" for byte in chr(int(digits, 16)).encode(errors="replace"))
    return "'" if match[0] == "''" else match[0]
