"""Address a value inside JSON, and change it without touching or copying the rest."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

from explorer.core.wording import shorten

JsonPath = tuple[str | int, ...]
DECODER = json.JSONDecoder()
SEPARATORS = re.compile("[\ufeff \t\r\n,:]+")


def place_of(path: JsonPath) -> str:
    """A path as people write it. A request that is only a list is its messages.

    >>> place_of(("input", 0, "content")), place_of((2, "audio"))
    ('input[0].content', 'messages[2].audio')
    """
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{shorten(step, 60)}" for step in path)
    return steps[1:] if steps.startswith(".") else f"messages{steps}"


def value_at(value: Any, path: Iterable[str | int]) -> Any:
    """None if the path leads nowhere."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def with_values(value: Any, changes: Mapping[JsonPath, Any]) -> Any:
    """A copy with a new value at each path, or none where that is None. What doesn't change is shared.

    >>> with_values({"a": [1, 2, 3], "b": 4}, {("a", 0): None, ("a", 2): 9, ("c", "d"): 5})
    {'a': [2, 9], 'b': 4, 'c': {'d': 5}}
    """
    if not changes:
        return value
    if () in changes:
        return changes[()]
    by_step: dict[Any, dict[JsonPath, Any]] = {}
    for path, new in changes.items():
        by_step.setdefault(path[0], {})[path[1:]] = new
    children = dict(enumerate(value)) if isinstance(value, list) else dict(value if isinstance(value, dict) else {})
    for step, inner in by_step.items():
        children[step] = with_values(children.get(step), inner)
        if children[step] is None:
            del children[step]
    return list(children.values()) if isinstance(value, list) else children


def span_of(text: str, path: JsonPath) -> tuple[int, int] | None:
    """Where a value is written in valid JSON, or None if it isn't.

    >>> span_of('{"a": [1, "two"]}', ("a", 1))
    (10, 15)
    """
    span = None
    start = _after_separators(text, 0)
    for step in path:
        # Of two equal keys the last counts, as in json.loads.
        span = dict(_members(text, start)).get(step)
        if span is None:
            return None
        start = span[0]
    return span


def _members(text: str, start: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
    if text[start] not in "{[":
        return
    position = _after_separators(text, start + 1)
    for number in count():
        if text[position] in "}]":
            return
        key: str | int = number
        if text[start] == "{":
            key, key_end = DECODER.raw_decode(text, position)
            position = _after_separators(text, key_end)
        end = DECODER.raw_decode(text, position)[1]
        yield key, (position, end)
        position = _after_separators(text, end)


def _after_separators(text: str, position: int) -> int:
    found = SEPARATORS.match(text, position)
    return found.end() if found else position
