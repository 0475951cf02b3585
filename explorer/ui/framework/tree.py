"""What a tab draws: a tree of elements. It travels as JSON, and its strings only ever become text nodes."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias


class Node(NamedTuple):
    tag: str
    attributes: dict[str, Any]
    children: list["Node | str"]


Child: TypeAlias = "Node | str | bool | Iterable[Child] | None"
