"""The parts of a report. Every string in them is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Cell = str | int | float | None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "quiet", "good", "warning"] = "plain"


@dataclass(frozen=True)
class Code:
    """Text whose whitespace matters."""

    text: str


@dataclass(frozen=True)
class Literally:
    """A cell that holds a token or a user's text, drawn so that its whitespace shows."""

    text: str


@dataclass(frozen=True)
class Pieces:
    """A cell that holds a row of tokens or words, each boxed. Those at `marked` stand out."""

    texts: Sequence[str]
    marked: Sequence[int] = ()


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, Cell | Literally | Pieces]]


@dataclass(frozen=True)
class Table:
    """Numbers are aligned right and given separators. None is an empty cell."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | Literally | Pieces]]


@dataclass(frozen=True)
class Tree:
    text: str
    detail: str = ""
    children: Sequence["Tree"] = ()


Block = Heading | Text | Code | Facts | Table | Tree


def plain(cell: Cell) -> str:
    """A cell as both the page and the terminal write it.

    >>> [plain(cell) for cell in (131072, 3.14159, None)]
    ['131,072', '3.14', '']
    """
    if isinstance(cell, str) or cell is None:
        return cell or ""
    return f"{cell:,.2f}" if isinstance(cell, float) else f"{cell:,}"
