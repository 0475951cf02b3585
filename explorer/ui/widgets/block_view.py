"""What every view of tokens shares: it sends the browser only the blocks of tokens that are on screen."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from explorer.ui.framework.nodes import Node, h, widget
from explorer.ui.framework.page import Page
from explorer.ui.widgets.glyphs import drawn

BLOCK_TOKENS = 128
MOST_BLOCKS = 32
LONGEST_DETAIL = 80
MODES = {"text": "Text", "ids": "Ids", "table": "Table"}

#: A cell of the text mode: (first row in the block, how many rows, text, look). Text that no token holds has no rows.
TextCell = tuple[int, int, str, str]
#: A column of the table mode: (name, heading, least width in characters).
TableColumn = tuple[str, str, int]


class BlockView(ABC):
    name: str
    mode: str
    #: The field that holds the text. Hover is linked among its editor and its views.
    link: str | None

    @property
    @abstractmethod
    def token_count(self) -> int: ...

    @abstractmethod
    def table_columns(self) -> list[TableColumn]: ...

    @abstractmethod
    def block_key(self, window: slice) -> str:
        """A hash of everything that a block is made from."""

    @abstractmethod
    def block(self, window: slice) -> dict[str, Any]:
        """What static/cells.js draws."""

    @property
    def block_count(self) -> int:
        return max(-(-self.token_count // BLOCK_TOKENS), 1)

    def block_start(self, number: int) -> int:
        return min(number * BLOCK_TOKENS, self.token_count)

    def block_of(self, token: int) -> int:
        return min(max(token, 0) // BLOCK_TOKENS, self.block_count - 1)

    def tokens_at(self, start_unit: int, end_unit: int) -> tuple[int, int] | None:
        """The first and last token under a selection in the linked editor."""
        return None

    def blocks(self, first: int, last: int, held: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Of a block whose key the browser has `held`, only the key is given."""
        last = min(max(last, 0), self.block_count - 1)
        first = min(max(first, last - MOST_BLOCKS + 1, 0), last)
        starts = map(self.block_start, range(first, last + 2))
        blocks = []
        for number, (start, end) in enumerate(pairwise(starts), first):
            key = self.block_key(slice(start, end))
            blocks.append({"number": number, "key": key} | ({} if key in held else self.block(slice(start, end))))
        return blocks


def abridged(text: str, longest: int) -> str:
    """Both ends of a long text.

    >>> abridged("abcdefgh", 4)
    'ab … 4 more … gh'
    """
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]} … {len(text) - 2 * half:,} more … {text[-half:]}"


def detail(text: str | None) -> str:
    """A token or its text, for a table's cell or the line of details."""
    return drawn(abridged(text or "", LONGEST_DETAIL), whitespace=True, one_line=True)


def hex_bytes(raw: bytes) -> str:
    shown = raw[:16].hex(" ").upper()
    return f"{shown} …" if len(raw) > 16 else shown


def token_view(
    page: Page,
    view: BlockView,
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
    page.answer_queries(view.name, partial(_more_blocks, view))
    shown = page.views.get(view.name) or {}
    first, last = (int(number) for number in shown.get("blocks", (0, 3)))
    if reveal and list(reveal) != shown.get("reveal") and not first <= (block := view.block_of(reveal[0])) <= last:
        first, last = block - 1, block + 1
    props = {
        "name": view.name,
        "count": view.token_count,
        "blockCount": view.block_count,
        "blocks": view.blocks(first, last, shown.get("held", ())),
        "mode": view.mode if view.mode in MODES else "text",
        "table": view.table_columns() if view.mode == "table" else [],
        "link": view.link,
        "selected": selected,
        "reveal": reveal,
        "select": select,
        "scrollWith": scroll_with,
    }
    return widget("tokens", view.name, props, tabindex=0, role="group", aria_label=label, **attributes)


def _more_blocks(view: BlockView, query: Mapping[str, Any]) -> dict[str, Any]:
    """As the view scrolls: a range of blocks, or those around a token or a place in the text."""
    if "blocks" in query:
        first, last = query["blocks"]
        return {"blocks": view.blocks(first, last, query["held"])}
    token = query["token"] if "token" in query else (view.tokens_at(query["unit"], query["unit"]) or [0])[0]
    block = view.block_of(token)
    return {"blocks": view.blocks(block - 1, block + 2, query["held"]), "token": token}


def token_details() -> Node:
    """The line in which a tab's views describe the token under the pointer, or the selected one."""
    return h(".token-details", key="token-details", widget="details", props={}, aria_live="polite")
