"""Address a value inside JSON, and change it without touching or copying the rest."""

from collections.abc import Iterable, Mapping
from typing import Any

from explorer.core.wording import shorten

JsonPath = tuple[str | int, ...]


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
