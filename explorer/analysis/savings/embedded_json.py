"""Find the JSON in a text: all of it, a block in a prompt, or lines of records."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer.core import limits

STRING = r'"(?:[^"\\\x00-\x1f]++|\\.)*+"'
OPENING = re.compile(r"[\[{]")
NEXT_BRACKET = re.compile(rf"(?:{STRING}|[ \t\r\n,:0-9.eE+-]++|true|false|null)*+([\[\]{{}}])")
LINE_BREAK = re.compile(r"[ \t\r]*+\n\s*+")


@dataclass(frozen=True)
class Number:
    """A number as it was written. A float would round 0.1234567890123456789, and turn 1.10 into 1.1."""

    digits: str


@dataclass(frozen=True)
class RepeatedKeys:
    """Stands for an object that has a key twice, which no dict can hold."""


@dataclass
class JsonBlock:
    """One JSON value in a text, or several with only line breaks between them, as in JSONL."""

    #: The start and end of each value, in characters.
    spans: list[tuple[int, int]]
    values: list[Any]

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]


def find_json(text: str) -> list[JsonBlock]:
    """The outermost objects and lists, in order.

    >>> [(block.spans, block.values) for block in find_json('See [1, 2] and {"n": 1.10}.')]
    [([(15, 26)], [{'n': Number(digits='1.10')}])]
    """
    decoder = json.JSONDecoder(parse_int=Number, parse_float=Number, object_pairs_hook=_object)
    blocks: list[JsonBlock] = []
    for start, end in _balanced_spans(text):
        try:
            value = decoder.decode(text[start:end])
        except ValueError:
            continue
        if blocks and LINE_BREAK.fullmatch(text, blocks[-1].end, start):
            blocks[-1].spans.append((start, end))
            blocks[-1].values.append(value)
        elif _is_data(value, text, start, end):
            blocks.append(JsonBlock([(start, end)], [value]))
    return blocks


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | RepeatedKeys:
    members = dict(pairs)
    return members if len(members) == len(pairs) else RepeatedKeys()


def _balanced_spans(text: str) -> Iterator[tuple[int, int]]:
    """From each opening bracket to its partner, if only JSON's tokens lie between. The search never goes back."""
    position = 0
    while opening := OPENING.search(text, position):
        depth, deepest, position = 1, 1, opening.end()
        while depth and (bracket := NEXT_BRACKET.match(text, position)):
            depth += 1 if bracket[1] in "[{" else -1
            deepest, position = max(deepest, depth), bracket.end()
        if depth == 0 and deepest <= limits.JSON_DEPTH.value:
            yield opening.start(), position


def _is_data(value: Any, text: str, start: int, end: int) -> bool:
    """Not a checkbox's [ ], a shell's [ "$a" ] or a citation's [1, 2], although each is valid JSON."""
    if not isinstance(value, list):
        return bool(value)
    if any(isinstance(item, dict | list | RepeatedKeys) for item in value):
        return True
    is_whole_text = start <= 1 and end >= len(text) - 2
    has_lines = "\n" in text[start:end]
    return len(value) > 1 and (is_whole_text or has_lines or any(isinstance(item, str) for item in value))
