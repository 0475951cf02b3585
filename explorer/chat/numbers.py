"""Numbers of tokens that a caller gives."""

from numbers import Integral
from typing import Any

from explorer.core.errors import ExplorerError


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ExplorerError(f"{name} is {value!r}. Give a whole number of tokens, {least} or more.")
    return int(value)
