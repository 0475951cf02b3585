"""A repo's processor files, read with transformers' defaults."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from explorer.core.errors import ExplorerError

#: More tiles than any model takes. Choosing a grid takes time in proportion.
MOST_TILES = 256


class ImageRefusedError(ExplorerError):
    """The model's processor would fail on this image, or its files make no sense. The image is then uncounted."""


@dataclass(frozen=True)
class Settings:
    """One object from those files. They come from outside, so each value is checked as it is read."""

    values: Mapping[str, Any]

    def get(self, key: str, default: Any = None) -> Any:
        value = self.values.get(key)
        return default if value is None else value

    def inner(self, key: str) -> "Settings":
        value = self.values.get(key)
        return Settings(value if isinstance(value, dict) else {})

    def number(self, key: str, default: int | None = None, *, least: int = 1, most: int = 2**40) -> int:
        value = self.get(key, default)
        if not isinstance(value, int | float) or not least <= value <= most:
            raise ImageRefusedError(f"the processor's files have no usable {key}")
        return int(value)

    def side(self, key: str, name: str, default: int) -> int:
        """A size, which may be written as 336 or as {"height": 336, "width": 336}."""
        if isinstance(self.get(key), dict):
            if self.inner(key).get(name) is None:
                raise ImageRefusedError(f"the processor's {key} has no {name}")
            return self.inner(key).number(name)
        return self.number(key, default)

    def sizes(self, key: str) -> list[tuple[int, int]]:
        """A list of [height, width]."""
        pairs = self.get(key)
        if not (isinstance(pairs, list) and pairs and all(isinstance(p, list) and len(p) == 2 for p in pairs)):
            raise ImageRefusedError(f"the processor's files have no usable {key}")
        return [(Settings({key: height}).number(key), Settings({key: width}).number(key)) for height, width in pairs]
