"""The view of an encoding that every tab uses."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding, Run
from explorer.core.tokenizer import Tokenizer
from explorer.reports.tokens import token_bytes, token_columns
from explorer.ui.widgets import block_view
from explorer.ui.widgets.block_view import MODES, BlockView, TableColumn, TextCell, token_details, token_view
from explorer.ui.widgets.token_cells import Passage, is_inside_grapheme, text_cells
from explorer.ui.widgets.utf16 import Utf16

__all__ = ["MODES", "Fold", "TokenView", "token_details", "token_view"]

_SERIALS: WeakKeyDictionary[Tokenizer, str] = WeakKeyDictionary()


class Fold(NamedTuple):
    """A run of tokens that the text mode draws as one cell, such as an image's."""

    first_token: int
    token_count: int
    label: str

    @property
    def last_token(self) -> int:
        return self.first_token + self.token_count - 1


@dataclass(eq=False)
class TokenView(BlockView):
    """A block has a row for each token, but of a fold only for its first and last."""

    name: str
    encoding: Encoding
    mode: str = "text"
    whitespace: bool = False
    link: str | None = None
    #: For a slice of the tokens, a CSS class each: "shade-1" to "shade-8", "faint", or "" for alternating colours.
    shades: Callable[[slice], Sequence[str]] | None = None
    #: For a slice of the tokens, a number each to stand above it, or 0.
    badges: Callable[[slice], Sequence[int]] | None = None
    #: Adds word ids, type ids and the attention mask.
    model_input: bool = False
    #: In order, and not overlapping.
    folds: Sequence[Fold] = ()

    @property
    def token_count(self) -> int:
        return len(self.encoding)

    @cached_property
    def _runs(self) -> list[tuple[int, Run]]:
        starts = np.cumsum([0, *(len(run.ids) for run in self.encoding.runs)]).tolist()
        return list(zip(starts, self.encoding.runs, strict=False))

    @cached_property
    def _linked(self) -> tuple[slice, Utf16]:
        """The tokens that came from the first text, which is the one in the editor."""
        for start, run in self._runs:
            if run.sequence == 0 and run.source and isinstance(run.source.text, str):
                return slice(start, start + len(run.ids)), Utf16(run.source.text)
        return slice(0, 0), Utf16("")

    def tokens_at(self, start_unit: int, end_unit: int) -> tuple[int, int] | None:
        """A caret takes the character after it, if any."""
        utf16 = self._linked[1]
        return self.tokens_of_characters(utf16.char(start_unit), utf16.char(end_unit))

    def tokens_of_characters(self, char_start: int, char_end: int) -> tuple[int, int] | None:
        tokens = self._linked[0]
        starts, ends = self.encoding.offsets[tokens].T
        if not len(starts):
            return None
        start = min(char_start, int(ends[-1]) - 1)
        first = min(int(np.searchsorted(ends, start, "right")), len(starts) - 1)
        last = int(np.searchsorted(starts, max(char_end, start + 1))) - 1
        return tokens.start + first, tokens.start + max(first, last)

    def units_of(self, first: int, last: int) -> list[int]:
        """The range of the editor's text that these tokens span, or nothing if they aren't from it."""
        tokens, utf16 = self._linked
        if first < tokens.start or last >= tokens.stop:
            return []
        return list(map(int, utf16.units(self.encoding.offsets[[first, last], [0, 1]])))

    def table_columns(self) -> list[TableColumn]:
        encoding = self.encoding
        char_digits, byte_digits = (len(str(each.max(initial=0))) for each in (encoding.offsets, encoding.byte_offsets))
        columns = [
            ("index", "#", len(str(self.token_count))),
            ("id", "Id", len(str(len(encoding.tokenizer.vocabulary)))),
            ("token", "Token", 10),
            ("text", "Text", 9),
            ("char_start", "Characters", 2 * char_digits + 1),
            ("byte_start", "Bytes", 2 * byte_digits + 1),
            ("special_tokens_mask", "Special", 1),
            ("kind", "Kind", 8),
        ]
        if self.model_input:
            columns += [("word_id", "Word", char_digits), ("type_id", "Type", 1), ("attention_mask", "Attention", 1)]
        return [column for column in columns if column[0] != "id" or encoding.tokenizer.has_ids]

    @cached_property
    def _folds(self) -> list[Fold]:
        return [fold for fold in self.folds if fold.token_count > 1 and self.mode == "text"]

    def _row_of(self, token: int) -> int:
        return token - sum(min(max(token - fold.first_token, 0), fold.token_count - 2) for fold in self._folds)

    def _token_of(self, row: int) -> int:
        token = row
        for fold in self._folds:
            if token > fold.first_token:
                token += fold.token_count - 2
        return token

    def _folds_in(self, window: slice) -> list[Fold]:
        return [fold for fold in self._folds if fold.first_token < window.stop and fold.last_token >= window.start]

    @property
    def block_count(self) -> int:
        return max(-(-self._row_of(self.token_count) // block_view.BLOCK_TOKENS), 1)

    def block_of(self, token: int) -> int:
        number = min(self._row_of(max(token, 0)) // block_view.BLOCK_TOKENS, self.block_count - 1)
        return number - 1 if number > 0 and token < self.block_start(number) else number

    def block_start(self, number: int) -> int:
        """At a line's start if one is near, else at a word's, else at a character's; and never inside a fold."""
        size = block_view.BLOCK_TOKENS
        first = self._token_of(number * size)
        if first >= self.token_count or first == 0 or self.mode == "table":
            return min(first, self.token_count)
        if near := self._folds_in(slice(first, first + size)):
            return first + 1 if near[0].first_token < first else first
        start, run = next((start, run) for start, run in reversed(self._runs) if start <= first)
        if not run.source or not isinstance(text := run.source.text, str):
            return first
        starts, ends = self.encoding.offsets[first - 1 : min(first + size, start + len(run.ids))].T.tolist()
        # For each token that shares no character with the one before: its number, its start, and that one's end.
        cuts = [(n, at, end) for n, (at, end) in enumerate(zip(starts[1:], ends, strict=False)) if at >= end > 0]
        tests: list[Callable[[int, int], bool]] = [
            lambda at, end: "\n" in text[end - 1 : at],
            lambda at, end: " " in text[end - 1 : at + 1],
            lambda at, end: not is_inside_grapheme(text, at),
        ]
        rest_of_run = len(starts) - 1 if len(starts) <= size else 0
        return first + next((n for test in tests for n, at, end in cuts if test(at, end)), rest_of_run)

    def block_key(self, window: slice) -> str:
        encoding, tokens = self.encoding, slice(max(window.start - 1, 0), window.stop)
        arrays: list[NDArray[Any]] = [encoding.entries, encoding.offsets, encoding.byte_offsets, encoding.kind_codes]
        arrays += [encoding.word_numbers, encoding.type_ids] if self.model_input else []
        parts: list[Any] = [_serial(encoding.tokenizer), self.mode, self.whitespace, window.start]
        parts += [array[tokens].tobytes() for array in arrays]
        parts += [tuple(marks(window)) for marks in (self.shades, self.badges) if marks]
        parts += [self._linked[1].units(encoding.offsets[tokens][:1]).tobytes(), *self._folds_in(window)]
        for start, run in self._runs:
            end = start + len(run.ids)
            if not run.source or start > window.stop or end < window.start:
                continue
            first = encoding.offsets[window.start - 1, 1] if start < window.start else None
            last = encoding.offsets[window.stop, 1] if window.stop < end else None
            is_cut = run.start > 0, last is None and run.window.stop < len(run.source.ids)
            text = run.source.text
            parts += [start, is_cut, text[first:last] if isinstance(text, str) else tuple(text)]
        return f"{hash(tuple(parts)):x}"

    def block(self, window: slice) -> dict[str, Any]:
        folds = self._folds_in(window)
        starts = [window.start, *(fold.last_token for fold in folds)]
        ends = [*(fold.first_token + 1 for fold in folds), window.stop]
        block, *others = (self._unfolded(slice(*edges)) for edges in zip(starts, ends, strict=True))
        for fold, other in zip(folds, others, strict=True):
            _join_at_fold(block, other, fold.label)
        return block

    def _unfolded(self, window: slice) -> dict[str, Any]:
        columns = token_columns(self.encoding, window, model_input=self.model_input)
        for name in ("token", "text"):
            columns[name] = list(map(block_view.detail, columns[name]))
        columns["bytes"] = list(map(block_view.hex_bytes, token_bytes(self.encoding, window)))
        tokens, utf16 = self._linked
        indices = np.arange(window.start, window.stop)[:, None]
        is_linked = (indices >= tokens.start) & (indices < tokens.stop)
        units = np.where(is_linked, utf16.units(self.encoding.offsets[window]), -1)
        columns["unit_start"], columns["unit_end"] = units.T.tolist()
        columns["number"] = columns["index"][:]
        if self.shades:
            columns["shade"] = list(self.shades(window))
        if self.badges:
            columns["badge"] = list(self.badges(window))
        cells = list(self._cells(window, columns)) if self.mode == "text" else None
        return {"first": window.start, "columns": columns, "cells": cells}

    def _cells(self, window: slice, columns: dict[str, list[Any]]) -> Iterator[TextCell]:
        for start, run in self._runs:
            end = start + len(run.ids)
            first, last = max(window.start, start), min(window.stop, end)
            rows = range(first - window.start, last - window.start)
            is_empty_text_here = start == end and (
                window.start <= start < window.stop or start == window.stop == self.token_count
            )
            if not run.source:
                yield from (
                    (row, 1, columns["token"][row], "padding" if run.is_padding else "inserted") for row in rows
                )
            elif not isinstance(run.source.text, str):
                yield from ((row, 1, columns["token"][row], "word") for row in rows)
            elif rows or is_empty_text_here:
                passage = Passage(
                    run.source.text,
                    rows,
                    char_start=0 if first == start else int(self.encoding.offsets[first - 1, 1]),
                    char_end=len(run.source.text) if last == end else None,
                    is_cut_before=first == start and run.start > 0,
                    is_cut_after=run.window.stop < len(run.source.ids),
                )
                yield from text_cells(passage, columns, whitespace=self.whitespace)


def _join_at_fold(block: dict[str, Any], other: dict[str, Any], label: str) -> None:
    """Append `other`, which starts with a fold's last token, to `block`, which ends with its first."""
    rows_before = len(block["columns"]["number"])
    for name, values in block["columns"].items():
        values += other["columns"][name]
    later = [(row + rows_before, *rest) for row, *rest in other["cells"]]
    closing = next(number for number, cell in enumerate(later) if cell[1])
    first_row, count, _, _ = block["cells"][-1]
    block["cells"][-1:] = [(first_row, count + later[closing][1], label, "folded"), *later[closing + 1 :]]


def _serial(tokenizer: Tokenizer) -> str:
    """Unlike `id`, never the same for a later tokenizer."""
    return _SERIALS.setdefault(tokenizer, secrets.token_hex(8))
