"""Cut a text into the cells of the token view. Tokens that share a character share a cell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import regex

from explorer.ui.widgets.block_view import TextCell, abridged
from explorer.ui.widgets.glyphs import drawn

LONGEST_CELL = 400
GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class Passage:
    """A part of a text, and the rows of a block that hold its tokens."""

    text: str
    rows: range
    char_start: int
    #: None if the text goes on in the next block.
    char_end: int | None
    #: Whether truncation cut off what comes before the first token, and after the last.
    is_cut_before: bool
    is_cut_after: bool


def text_cells(passage: Passage, columns: Mapping[str, list[Any]], *, whitespace: bool) -> Iterator[TextCell]:
    text, rows = passage.text, passage.rows
    starts, ends, kinds = columns["char_start"], columns["char_end"], columns["kind"]

    def between_tokens(row: int, start: int, end: int, is_cut: bool) -> Iterator[TextCell]:
        for piece in regex.findall(r"\s+|\S+", abridged(text[start:end], LONGEST_CELL)) if start < end else ():
            look = "gap" if piece.isspace() else "dropped"
            yield row, 0, drawn(piece, whitespace=whitespace), "cut" if is_cut else look

    def shares_cell(row: int, first: int) -> bool:
        if starts[first] == ends[row - 1] or starts[row] == ends[row]:
            return False
        return bool(
            starts[row] < ends[row - 1] or (starts[row] == ends[row - 1] and is_inside_grapheme(text, starts[row]))
        )

    position, row = passage.char_start, rows.start
    while row < rows.stop:
        yield from between_tokens(row, position, starts[row], passage.is_cut_before and row == rows.start)
        after = row + 1
        while after < rows.stop and shares_cell(after, row):
            after += 1
        position = ends[after - 1]
        if starts[row] == position:
            yield row, 1, columns["token"][row], "empty"
        else:
            look = next((kind for kind in kinds[row:after] if kind != "ordinary"), "ordinary")
            shown = abridged(text[starts[row] : position], LONGEST_CELL)
            yield row, after - row, drawn(shown, whitespace=whitespace), look
        row = after
    if passage.char_end is not None:
        yield from between_tokens(row, position, passage.char_end, passage.is_cut_after)


def is_inside_grapheme(text: str, at: int) -> bool:
    """Whether `at` lies inside what reads as one character."""
    if text[max(at - 1, 0) : at + 1].isascii():
        return False
    start = max(at - 32, 0)
    return at - start not in (match.end() for match in GRAPHEME.finditer(text[start : at + 1]))
