"""The token view that every tab uses. It sends the browser only the blocks of tokens that are on screen."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import regex
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding, Run
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, code_points
from explorer.reports.tokens import token_bytes, token_columns
from explorer.ui.framework.nodes import Node, h, widget
from explorer.ui.framework.page import Page
from explorer.ui.widgets.glyphs import drawn

BLOCK_TOKENS = 128
MOST_BLOCKS = 32
LONGEST_CELL = 400
LONGEST_DETAIL = 80
GRAPHEME = regex.compile(r"\X")
_SERIALS: WeakKeyDictionary[Tokenizer, str] = WeakKeyDictionary()
MODES = {"text": "Text", "ids": "Ids", "table": "Table"}


class Utf16:
    """Converts between a text's code points and the UTF-16 units that browsers count."""

    def __init__(self, text: str) -> None:
        self._astral = np.zeros(0, np.int64) if text.isascii() else np.flatnonzero(code_points(text) > 0xFFFF)

    def units(self, chars: Ints) -> Ints:
        return chars + np.searchsorted(self._astral, chars)

    def char(self, unit: int) -> int:
        return unit - int(np.searchsorted(self._astral + np.arange(len(self._astral)), unit))


@dataclass(eq=False)
class TokenView:
    name: str
    encoding: Encoding
    mode: str = "text"
    whitespace: bool = False
    #: The field that holds the text. Hover is linked among its editor and its views.
    link: str | None = None
    #: For a slice of the tokens, a CSS class each: "shade-1" to "shade-8", "faint", or "" for alternating colours.
    shades: Callable[[slice], Sequence[str]] | None = None
    #: For a slice of the tokens, a number each to stand above it, or 0.
    badges: Callable[[slice], Sequence[int]] | None = None
    #: Adds word ids, type ids and the attention mask.
    model_input: bool = False

    @property
    def block_count(self) -> int:
        return max(-(-len(self.encoding) // BLOCK_TOKENS), 1)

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
        """The first and last token under an editor's selection. A caret takes the character after it, if any."""
        tokens, utf16 = self._linked
        starts, ends = self.encoding.offsets[tokens].T
        if not len(starts):
            return None
        start = min(utf16.char(start_unit), int(ends[-1]) - 1)
        first = min(int(np.searchsorted(ends, start, "right")), len(starts) - 1)
        last = int(np.searchsorted(starts, max(utf16.char(end_unit), start + 1))) - 1
        return tokens.start + first, tokens.start + max(first, last)

    def units_of(self, first: int, last: int) -> list[int]:
        """The range of the editor's text that these tokens span, or nothing if they aren't from it."""
        tokens, utf16 = self._linked
        if first < tokens.start or last >= tokens.stop:
            return []
        return list(map(int, utf16.units(self.encoding.offsets[[first, last], [0, 1]])))

    def block_of(self, token: int) -> int:
        number = min(max(token, 0) // BLOCK_TOKENS, self.block_count - 1)
        return number - (token < self._edge(number) and number > 0)

    def blocks(self, first: int, last: int, held: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Of a block whose key the browser has `held`, only the key is given."""
        last = min(max(last, 0), self.block_count - 1)
        first = min(max(first, last - MOST_BLOCKS + 1, 0), last)
        edges = [self._edge(number) for number in range(first, last + 2)]
        windows = [slice(*pair) for pair in pairwise(edges)]
        return [
            {"number": number, "key": key} | ({} if key in held else self._block(window))
            for number, (window, key) in enumerate(zip(windows, map(self._key, windows), strict=True), first)
        ]

    def _key(self, window: slice) -> str:
        """A hash of everything that a block is made from."""
        encoding, tokens = self.encoding, slice(max(window.start - 1, 0), window.stop)
        arrays: list[NDArray[Any]] = [encoding.ids, encoding.offsets, encoding.byte_offsets, encoding.kind_codes]
        arrays += [encoding.word_numbers, encoding.type_ids] if self.model_input else []
        parts: list[Any] = [_serial(encoding.tokenizer), self.mode, self.whitespace, window.start]
        parts += [array[tokens].tobytes() for array in arrays]
        parts += [tuple(marks(window)) for marks in (self.shades, self.badges) if marks]
        parts.append(self._linked[1].units(encoding.offsets[tokens][:1]).tobytes())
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

    def _edge(self, number: int) -> int:
        """Where a block starts: at a line's start if one is near, else at a word's, else at a character's."""
        first = number * BLOCK_TOKENS
        if first >= len(self.encoding) or first == 0 or self.mode == "table":
            return min(first, len(self.encoding))
        start, run = next((start, run) for start, run in reversed(self._runs) if start <= first)
        if not run.source or not isinstance(text := run.source.text, str):
            return first
        starts, ends = self.encoding.offsets[first - 1 : min(first + BLOCK_TOKENS, start + len(run.ids))].T.tolist()
        cuts = [(n, at, end) for n, (at, end) in enumerate(zip(starts[1:], ends, strict=False)) if at >= end > 0]
        tests: list[Callable[[int, int], bool]] = [
            lambda at, end: "\n" in text[end - 1 : at],
            lambda at, end: " " in text[end - 1 : at + 1],
            lambda at, end: not _joined(text, at),
        ]
        rest_of_run = len(starts) - 1 if len(starts) <= BLOCK_TOKENS else 0
        return first + next((n for test in tests for n, at, end in cuts if test(at, end)), rest_of_run)

    def _block(self, window: slice) -> dict[str, Any]:
        columns = token_columns(self.encoding, window, model_input=self.model_input)
        for name in ("token", "text"):
            columns[name] = [
                drawn(_cut(text, LONGEST_DETAIL), whitespace=True, one_line=True) for text in columns[name]
            ]
        tokens, utf16 = self._linked
        indices = np.arange(window.start, window.stop)[:, None]
        linked = (indices >= tokens.start) & (indices < tokens.stop)
        return {
            "first": window.start,
            "columns": columns,
            "bytes": [raw[:16].hex(" ").upper() + " …" * (len(raw) > 16) for raw in token_bytes(self.encoding, window)],
            "units": np.where(linked, utf16.units(self.encoding.offsets[window]), -1).T.tolist(),
            "shades": list(self.shades(window)) if self.shades else None,
            "badges": list(self.badges(window)) if self.badges else None,
            "cells": self._cells(window, columns) if self.mode == "text" else None,
        }

    def _cells(self, window: slice, columns: dict[str, list[Any]]) -> list[tuple[int, int, str, str]]:
        """What is drawn: (first token in the block, how many, text, look). Text that no token holds has none."""
        cells: list[tuple[int, int, str, str]] = []
        for start, run in self._runs:
            first, last = max(window.start, start), min(window.stop, start + len(run.ids))
            local = range(first - window.start, last - window.start)
            if not run.source or not isinstance(run.source.text, str):
                look = "padding" if run.is_padding else "inserted" if not run.source else "word"
                cells += [(n, 1, columns["token"][n], look) for n in local]
            elif local or (not len(run.ids) and self.block_of(start) == self.block_of(window.start)):
                before = None if first == start else int(self.encoding.offsets[first - 1, 1])
                cells += self._text_cells(run, run.source.text, local, columns, before, last == start + len(run.ids))
        return cells

    def _text_cells(
        self, run: Run, text: str, tokens: range, columns: dict[str, list[Any]], before: int | None, ends_run: bool
    ) -> list[tuple[int, int, str, str]]:
        starts, ends, kinds = columns["char_start"], columns["char_end"], columns["kind"]
        cells = []

        def gap(index: int, start: int, end: int, cut: bool) -> None:
            for part in regex.findall(r"\s+|\S+", _cut(text[start:end])) if start < end else ():
                look = "cut" if cut else "gap" if part.isspace() else "dropped"
                cells.append((index, 0, drawn(part, whitespace=self.whitespace), look))

        position, index = before or 0, tokens.start
        while index < tokens.stop:
            gap(index, position, starts[index], cut=before is None and index == tokens.start and run.start > 0)
            after = index + 1
            while after < tokens.stop and starts[index] < ends[after - 1] and starts[after] < ends[after]:
                if starts[after] > ends[after - 1] or (
                    starts[after] == ends[after - 1] and not _joined(text, starts[after])
                ):
                    break
                after += 1
            position = ends[after - 1]
            if starts[index] == position:
                cells.append((index, 1, columns["token"][index], "empty"))
            else:
                look = next((kind for kind in kinds[index:after] if kind != "ordinary"), "ordinary")
                shown = drawn(_cut(text[starts[index] : position]), whitespace=self.whitespace)
                cells.append((index, after - index, shown, look))
            index = after
        if ends_run and run.source:
            gap(index, position, len(text), cut=run.start + len(run.ids) < len(run.source.ids))
        return cells


def _serial(tokenizer: Tokenizer) -> str:
    """Unlike `id`, never the same for a later tokenizer."""
    return _SERIALS.setdefault(tokenizer, secrets.token_hex(8))


def _joined(text: str, at: int) -> bool:
    """Whether `at` lies inside what reads as one character."""
    if text[max(at - 1, 0) : at + 1].isascii():
        return False
    start = max(at - 32, 0)
    return at - start not in (match.end() for match in GRAPHEME.finditer(text[start : at + 1]))


def _cut(text: str, longest: int = LONGEST_CELL) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]} … {len(text) - longest // 2 * 2:,} more … {text[-(longest // 2) :]}"


def token_view(
    page: Page,
    view: TokenView,
    label: str,
    *,
    selected: tuple[int, int] | None = None,
    reveal: tuple[int, Any] | None = None,
    select: str | None = None,
    scroll_with: str | None = None,
    **attributes: Any,
) -> Node:
    """`selected` is the first and last token to outline.

    `reveal` is a token and any JSON value: when either changes, the view scrolls to that token. `select` is a `call`,
    which gets the first and last token that the user picks. `scroll_with` names another view of the same text.
    """
    page.session.memos[f"view {view.name}"] = None, view
    shown = page.views.get(view.name) or {}
    first, last = (int(number) for number in shown.get("blocks", (0, 3)))
    if reveal and list(reveal) != shown.get("reveal") and not first <= (block := view.block_of(reveal[0])) <= last:
        first, last = block - 1, block + 1
    props = {
        "name": view.name,
        "count": len(view.encoding),
        "blockCount": view.block_count,
        "blocks": view.blocks(first, last, shown.get("held", ())),
        "mode": view.mode if view.mode in MODES else "text",
        "link": view.link,
        "selected": selected,
        "reveal": reveal,
        "select": select,
        "scrollWith": scroll_with,
    }
    return widget("tokens", view.name, props, tabindex=0, role="group", aria_label=label, **attributes)


def token_details() -> Node:
    """The line in which a tab's views describe the token under the pointer, or the selected one."""
    return h(".token-details", key="token-details", widget="details", props={}, aria_live="polite")
