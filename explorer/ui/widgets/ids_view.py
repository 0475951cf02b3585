"""The token view for ids that were given, with no text behind them."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.given_ids import GivenIds
from explorer.reports.given_ids import id_columns
from explorer.ui.widgets.block_view import BlockView, TableColumn, TextCell, abridged, detail, hex_bytes
from explorer.ui.widgets.glyphs import drawn
from explorer.ui.widgets.token_cells import LONGEST_CELL


@dataclass(eq=False)
class IdsView(BlockView):
    name: str
    given: GivenIds
    mode: str = "text"
    whitespace: bool = False
    link: str | None = None
    _serial: str = field(default_factory=secrets.token_hex)

    @property
    def token_count(self) -> int:
        return len(self.given)

    def table_columns(self) -> list[TableColumn]:
        digits = len(str(self.token_count))
        id_digits = max(len(str(extreme(initial=0))) for extreme in (self.given.ids.min, self.given.ids.max))
        columns = [
            ("index", "#", digits),
            ("id", "Id", id_digits),
            ("token", "Token", 10),
            ("text", "Text", 9),
            ("streamed", "Client receives", 9),
            ("kind", "Kind", 8),
            ("mark", "Mark", 20),
        ]
        return [("row", "Row", digits), *columns] if len(self.given.rows) > 1 else columns

    def block_key(self, window: slice) -> str:
        return f"{self._serial[:12]} {window.start}"

    def block(self, window: slice) -> dict[str, Any]:
        columns, vocabulary = id_columns(self.given, window), self.given.tokenizer.vocabulary
        cells = list(self._cells(columns)) if self.mode == "text" else None
        known = zip(columns["id"], self.given.is_known[window], strict=True)
        columns["bytes"] = [hex_bytes(vocabulary.bytes_of(each)) if is_known else "" for each, is_known in known]
        for name in ("token", "text", "streamed"):
            columns[name] = list(map(detail, columns[name]))
        columns["number"] = list(range(window.start, window.stop))
        return {"first": window.start, "columns": columns, "cells": cells}

    def _cells(self, columns: dict[str, list[Any]]) -> Iterator[TextCell]:
        # Where the spaces aren't in the tokens, only a spelling such as ##ing shows where words start.
        shows_spellings = self.given.tokenizer.vocabulary.notation.marks_words
        for row, (token_id, token, text, kind) in enumerate(
            zip(columns["id"], columns["token"], columns["text"], columns["kind"], strict=True)
        ):
            if token is None:
                yield row, 1, str(token_id), "word"
            elif shows_spellings or not text:
                yield row, 1, detail(token), f"word {kind}"
            else:
                yield row, 1, drawn(abridged(text, LONGEST_CELL), whitespace=self.whitespace), kind
