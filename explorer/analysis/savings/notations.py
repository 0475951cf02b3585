"""Write JSON's values in fewer tokens. Each value stays as it was written: 1.10 is never 1.1, and "7" never 7."""

import json
import re
from collections.abc import Iterator
from typing import Any

from explorer.analysis.savings.embedded_json import STRING, Number, RepeatedKeys

ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")
STRING_OR_SPACE = re.compile(rf"({STRING})|[ \t\r\n]+")
#: What YAML 1.1 or 1.2 reads as something other than a string, among the texts that start with a letter.
YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off"}
#: Characters that JSON's strings may hold as they are, and YAML's may not.
YAML_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
#: YAML 1.1, and so PyYAML, takes 1e5 for a string: it wants a point, and a sign in the exponent.
YAML_NUMBER = re.compile(r"-?\d+(\.\d+([eE][+-]\d+)?)?")
LONGEST_YAML_KEY = 1000
#: A CSV cell that needs quotes: to hold together, or to stay a string and not read as another value.
CSV_QUOTED = re.compile(
    r'[",\r\n]|\A\s|\s\Z|\A(?:true|false|null|[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|)\Z', re.IGNORECASE
)
SURROGATE = re.compile("[\ud800-\udfff]")


class NotWritable(Exception):
    """The notation has no way to hold these values."""


def minified(source: str) -> str:
    """
    >>> print(minified('{ "a b": [1.10, 2] }'))
    {"a b":[1.10,2]}
    """
    return "".join(filter(None, STRING_OR_SPACE.split(source)))


def unescaped(source: str) -> str:
    r"""Write out each \u escape of a character that can be seen and needs no escape.

    >>> print(unescaped(r'"caf\u00e9 \ud83e\udd8a \u0022 \u200b \\u00e9"'))
    "café 🦊 \u0022 \u200b \\u00e9"
    """

    def written_out(escape: re.Match[str]) -> str:
        if escape[0][1] != "u":
            return escape[0]
        char: str = json.loads(f'"{escape[0]}"')
        return char if char.isprintable() and char not in '"\\' else escape[0]

    return ESCAPE.sub(written_out, source)


def as_yaml(values: list[Any]) -> str:
    """A document for each value.

    >>> print(as_yaml([{"tags": ["a", "no"], "size": {"w": Number("1.10")}}]))
    tags:
    - a
    - "no"
    size:
      w: 1.10
    """
    return "\n---\n".join("\n".join(_yaml_lines(value)) for value in values)


def as_csv(values: list[Any]) -> str:
    """A flat table: one list of records, or a record a line, all with the same keys.

    >>> print(as_csv([[{"id": Number("7"), "zip": "7"}, {"id": None, "zip": "N1 7GU"}]]))
    id,zip
    7,"7"
    null,N1 7GU
    """
    records = values[0] if len(values) == 1 else values
    if not isinstance(records, list) or len(records) < 2 or not all(isinstance(each, dict) for each in records):
        raise NotWritable
    keys = records[0].keys()
    if not keys or any(record.keys() != keys for record in records):
        raise NotWritable
    rows = [list(keys), *([record[key] for key in keys] for record in records)]
    return "\n".join(",".join(map(_csv_cell, row)) for row in rows)


def _yaml_lines(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _yaml_member(key, item)
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _yaml_lines(item)
            yield f"- {first}"
            yield from (f"  {line}" for line in rest)
    else:
        yield _yaml_scalar(value)


def _yaml_member(key: str, item: Any) -> Iterator[str]:
    name = _yaml_scalar(key)
    if len(name) > LONGEST_YAML_KEY:
        raise NotWritable
    if isinstance(item, dict | list) and item:
        indent = "  " if isinstance(item, dict) else ""
        yield f"{name}:"
        yield from (indent + line for line in _yaml_lines(item))
    else:
        yield f"{name}: {_yaml_scalar(item)}"


def _yaml_scalar(value: Any) -> str:
    if isinstance(value, RepeatedKeys):
        raise NotWritable
    if isinstance(value, Number):
        return value.digits if YAML_NUMBER.fullmatch(value.digits) else f"!!float {value.digits}"
    if isinstance(value, str) and _needs_no_yaml_quotes(value):
        return value
    return YAML_ESCAPED.sub(lambda char: f"\\u{ord(char[0]):04x}", json.dumps(value, ensure_ascii=False))


def _needs_no_yaml_quotes(text: str) -> bool:
    has_syntax = ": " in text or " #" in text or text.endswith((":", " "))
    return text[:1].isalpha() and text.isprintable() and not has_syntax and text.lower() not in YAML_WORDS


def _csv_cell(value: Any) -> str:
    if isinstance(value, Number):
        return value.digits
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str) or SURROGATE.search(value):
        raise NotWritable
    if CSV_QUOTED.search(value):
        return '"' + value.replace('"', '""') + '"'
    return value
