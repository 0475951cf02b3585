"""What an image costs, by each vendor's published rule. A rule takes a size in pixels and the level of detail."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol


class ImageFormula(Protocol):
    def tokens(self, width: int, height: int, detail: str | None) -> int: ...


@dataclass(frozen=True)
class Tiles:
    """OpenAI's older rule: a base, and each 512-pixel tile once the short side is at most 768.

    >>> Tiles(85, 170).tokens(2048, 4096, "high")
    1105
    """

    base: int
    per_tile: int

    def tokens(self, width: int, height: int, detail: str | None) -> int:
        if detail == "low":
            return self.base
        width, height = _shrunk(width, height, Fraction(2048, max(width, height)))
        width, height = _shrunk(width, height, Fraction(768, min(width, height)))
        return self.base + self.per_tile * _squares(width, height, 512)


class Bounds(NamedTuple):
    side: int
    patches: int | None = None


@dataclass(frozen=True)
class Patches:
    """OpenAI's newer rule: the 32-pixel patches that cover the image, times a multiplier.

    >>> Patches("1.2", {"auto": Bounds(65_535, 2_500)}).tokens(2048, 2048, None)
    3000
    """

    #: As a decimal, since a float would round 1.2 × 2,500 up to 3,001.
    multiplier: str
    #: By level of detail. Those not listed are taken as "auto".
    bounds: Mapping[str, Bounds]

    def tokens(self, width: int, height: int, detail: str | None) -> int:
        side, budget = self.bounds.get(detail or "auto", self.bounds["auto"])
        width, height = _shrunk(width, height, Fraction(side, max(width, height)))
        if budget is not None and _squares(width, height, 32) > budget:
            # Shrink to the budget's area, and then until one side is a whole number of patches.
            columns, rows = _grid(width, height, budget)
            width, height = _shrunk(width, height, min(Fraction(32 * columns, width), Fraction(32 * rows, height)))
        return math.ceil(_squares(width, height, 32) * Fraction(self.multiplier))


@dataclass(frozen=True)
class ClaudePatches:
    """The 28-pixel patches of the largest size that is within both limits.

    >>> ClaudePatches(1568, 1568).tokens(1920, 1080, None)
    1560
    """

    side: int
    patches: int

    def tokens(self, width: int, height: int, detail: str | None) -> int:
        long, short = max(width, height), min(width, height)

        def patches_at(length: int) -> int:
            return _squares(length, max(round(length * short / long), 1), 28)

        lengths = range(1, min(long, self.side) + 1)
        return patches_at(bisect_right(lengths, self.patches, key=patches_at))


@dataclass(frozen=True)
class Crops:
    """Before Gemini 3: 258 tokens for the whole image and, where a large one is also cropped, for each crop.

    >>> Crops(cropped=(None,)).tokens(540, 360, None)
    1806
    """

    #: The levels of detail at which it is cropped.
    cropped: tuple[str | None, ...] = ()

    def tokens(self, width: int, height: int, detail: str | None) -> int:
        if detail == "low":
            # Google gives 64 here and 256 above, where the bills show two more.
            return 66
        if detail not in self.cropped or max(width, height) <= 384:
            return 258
        crop_side = min(max(int(min(width, height) / 1.5), 256), 768)
        return 258 * (1 + _squares(width, height, crop_side))


@dataclass(frozen=True)
class Grid:
    """From Gemini 3: any image is scaled, up or down, to the largest grid that its level of detail allows.

    >>> Grid({"high": 1120}).tokens(1920, 1080, None)
    1100
    """

    budgets: Mapping[str, int]

    def tokens(self, width: int, height: int, detail: str | None) -> int:
        budget = self.budgets.get(detail or "high", self.budgets["high"])
        columns, rows = _grid(width, height, budget)
        return columns * rows


def _squares(width: int, height: int, side: int) -> int:
    return math.ceil(width / side) * math.ceil(height / side)


def _shrunk(width: int, height: int, scale: Fraction) -> tuple[int, int]:
    """No image is enlarged."""
    if scale >= 1:
        return width, height
    return max(math.floor(width * scale), 1), max(math.floor(height * scale), 1)


def _grid(width: int, height: int, cells: int) -> tuple[int, int]:
    """The columns and rows of the largest grid that has the image's shape and no more cells than this."""
    columns, rows = math.isqrt(cells * width // height), math.isqrt(cells * height // width)
    return min(max(columns, 1), cells), min(max(rows, 1), cells)
