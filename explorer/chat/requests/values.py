"""Turn what a program passes, such as an SDK's objects, into JSON values."""

import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.requests.functions import function_tool
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import check_depth, parse_json


class Copier:
    """Copies lists and dicts, and shares texts, so that a long base64 string costs nothing."""

    def __init__(self, *, keep_media: bool) -> None:
        #: Whether bytes, images and arrays stay as they are, or become their type's name.
        self._keep_media = keep_media
        self.has_media = False
        self._size = 0

    def copy(self, value: Any, key: str = "", depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            self._size += len(value)
            return value
        if value is None or kind in (bool, int, float):
            return value
        if depth >= limits.JSON_DEPTH.value:
            raise limits.JSON_DEPTH.error()
        if isinstance(value, dict | Mapping):
            copy: Any = {str(name): self.copy(item, name, depth + 1) for name, item in value.items()}
        elif isinstance(value, list | tuple):
            copy = [self.copy(item, key, depth + 1) for item in value]
        elif (converted := _converted(value, key)) is not value:
            return self.copy(converted, key, depth + 1)
        else:
            self.has_media = True
            return value if self._keep_media else f"<{kind.__name__}>"
        self._size += 2 + len(copy)
        limits.TEXT.check(self._size)
        return copy


def plain(value: Any) -> Any:
    """A copy made of JSON's types alone, so that a template can reach no other object's methods."""
    return Copier(keep_media=False).copy(value)


def _converted(value: Any, key: str) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, PurePath):
        return str(value)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if callable(value):
        if key == "tools":
            return function_tool(value)
        raise ExplorerError(f"{key or 'A value'} is a function, and only tools can be. Give lists, dicts and text.")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, by_alias=True)
    is_numpy_scalar = getattr(value, "shape", None) == ()
    return value.item() if is_numpy_scalar else value


def objects(value: Any, name: str) -> list[Json] | None:
    """A list of objects, which data sets often hold as JSON text."""
    if isinstance(value, str):
        value = parsed(value, f"The list of {name}") if value.strip() else None
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ExplorerError(f"The {name} must be a list of JSON objects. Put them in [ ], each in {{ }}.")
    limits.CHAT_ITEMS.check(len(value or []))
    return value


def parsed(text: str, name: str) -> Any:
    limits.TEXT.check(len(text))
    value = parse_json(text, name)
    check_depth(value)
    return value


def arguments_of(given: Any) -> Any:
    """A call's arguments as an object, or as they are if they aren't one."""
    if not isinstance(given, str):
        return {} if given is None else given
    try:
        value = json.loads(given.strip() or "{}")
    except (ValueError, RecursionError):
        return given
    check_depth(value)
    return value if isinstance(value, dict) else given


def json_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=lambda media: f"<{type(media).__name__}>")


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty list, and any other value as a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_name(value: Any) -> str:
    return value if isinstance(value, str) else ""


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())
