"""The table that every tab uses. Its rows can be sorted, paged and clicked."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from explorer.reports.blocks import Cell, Literally, Pieces, Table, plain
from explorer.ui.framework.nodes import Child, Node, button, h, row, spacer
from explorer.ui.framework.page import Page, action
from explorer.ui.widgets.glyphs import drawn

T = TypeVar("T")
Value = Cell | Literally | Pieces | Node


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    #: An item's cell. It is called only for the rows that are shown.
    value: Callable[[T], Value]
    #: An item's sort key. Without it, the column can't be sorted.
    sort: Callable[[T], Any] | None = None
    #: Aligned right, and sorted largest first.
    is_number: bool = False


@dataclass
class Order:
    """The title of the column that the user sorted by, and whether a second click reversed it."""

    title: str | None = None
    is_reversed: bool = False


@dataclass
class Position:
    first_row: int = 0


def table(
    page: Page,
    name: str,
    items: Sequence[T],
    columns: Sequence[Column[T]],
    *,
    key: Hashable,
    click: Callable[[T], str | None] | None = None,
    is_current: Callable[[T], bool] | None = None,
    page_size: int = 100,
    **attributes: Any,
) -> Child:
    """A row for each item, a page at a time.

    `key` stands for the items, as for `Page.memo`: a new one sorts them again and returns to the first page. `click`
    gives an item's `call`, or None. `is_current` marks the chosen row.
    """
    order = page.state(Order, name=name)
    sorting = (key, len(items), order.title, order.is_reversed)
    ordered = page.memo(f"table {name}", sorting, lambda: _sort_order(items, columns, order))
    start = page.state(Position, name=name, key=sorting).first_row
    start = min(start, _last_start(len(items), page_size))
    shown = [items[index] for index in ordered[start : start + page_size]]
    rows = (
        _row(item, columns, click(item) if click else None, bool(is_current and is_current(item))) for item in shown
    )
    headings = (_sortable_heading(name, column, order) if column.sort else _heading(column) for column in columns)
    # A new key for each page, so that it starts at its top.
    frame = _frame(headings, rows, key=f"{name} {start}", data_choosable=bool(click or is_current), **attributes)
    return [frame, _pager(name, start, len(items), page_size)]


def report_table(page: Page, name: str, block: Table, **options: Any) -> Child:
    """A report's table, sortable by every column. Its items are the rows' numbers; `options` are those of `table`."""
    return table(page, name, range(len(block.rows)), _columns_of(block), **options)


def fixed_table(block: Table) -> Node:
    """A report's table, whole and in its own order."""
    columns = _columns_of(block)
    return _frame(map(_heading, columns), (_row(number, columns) for number in range(len(block.rows))))


def first_row(page: Page, name: str) -> int:
    """Where the page that a table last showed starts."""
    return page.state(Position, name=name).first_row


def cell(value: Value) -> Child:
    if isinstance(value, Node):
        return value
    if isinstance(value, Literally):
        return h("bdi.literal", drawn(value.text, whitespace=True, one_line=True))
    if isinstance(value, Pieces):
        boxes = (
            h("bdi.piece.marked" if index in value.marked else "bdi.piece", drawn(text, whitespace=True, one_line=True))
            for index, text in enumerate(value.texts)
        )
        return h("span.pieces", boxes)
    return plain(value)


def _columns_of(block: Table) -> list[Column[int]]:
    def value(column: int, number: int) -> Value:
        return block.rows[number][column]

    def sort_key(column: int, number: int) -> tuple[bool, float | str]:
        given = block.rows[number][column]
        if isinstance(given, int | float):
            return True, given
        if isinstance(given, Pieces):
            return False, "".join(given.texts)
        return False, given.text if isinstance(given, Literally) else given or ""

    return [
        Column(
            title,
            partial(value, column),
            sort=partial(sort_key, column),
            is_number=any(isinstance(cells[column], int | float) for cells in block.rows),
        )
        for column, title in enumerate(block.columns)
    ]


def _is_descending(column: Column[T], order: Order) -> bool:
    return column.is_number != order.is_reversed


def _sort_order(items: Sequence[T], columns: Sequence[Column[T]], order: Order) -> Sequence[int]:
    for column in columns:
        if column.title == order.title and column.sort:
            keys = list(map(column.sort, items))
            return sorted(range(len(items)), key=keys.__getitem__, reverse=_is_descending(column, order))
    return range(len(items))


def _frame(headings: Iterable[Node], rows: Iterable[Node], **attributes: Any) -> Node:
    return h(".table", h("table", h("thead", h("tr", headings)), h("tbody", rows)), tabindex=0, **attributes)


def _heading(column: Column[T], content: Child = None, **attributes: Any) -> Node:
    return h("th.number" if column.is_number else "th", content or column.title, scope="col", **attributes)


def _sortable_heading(name: str, column: Column[T], order: Order) -> Node:
    direction = "descending" if _is_descending(column, order) else "ascending"
    sorter = button(column.title, sort_by, name, column.title, look="sorter", title="Sort")
    return _heading(column, sorter, aria_sort=direction if column.title == order.title else None)


def _row(item: T, columns: Sequence[Column[T]], click: str | None = None, is_current: bool = False) -> Node:
    contents = [cell(column.value(item)) for column in columns]
    if click:
        # The whole row takes a click. The button is for the keyboard.
        contents[0] = h("button.link", contents[0], type="button", data_click=click)
    cells = (h("td.number" if column.is_number else "td", each) for column, each in zip(columns, contents, strict=True))
    return h("tr", cells, data_click=click, aria_current=is_current and "true")


def _last_start(count: int, page_size: int) -> int:
    return max(count - 1, 0) // page_size * page_size


def _pager(name: str, start: int, count: int, page_size: int) -> Child:
    if count <= page_size:
        return None
    last = _last_start(count, page_size)
    targets = {"First": 0, "Previous": max(start - page_size, 0), "Next": min(start + page_size, last), "Last": last}
    buttons = [button(label, turn, name, target, disabled=target == start) for label, target in targets.items()]
    where = h("span.quiet", f"{start + 1:,} to {min(start + page_size, count):,} of {count:,}")
    return row(where, spacer(), h(".segments", buttons), key=f"{name} pager")


@action
def sort_by(page: Page, name: str, title: str) -> None:
    order = page.state(Order, name=str(name))
    order.is_reversed = order.title == title and not order.is_reversed
    order.title = str(title)


@action
def turn(page: Page, name: str, start: int) -> None:
    page.state(Position, name=str(name)).first_row = max(int(start), 0)
