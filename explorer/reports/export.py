"""Rows as files."""

import csv
import io
from collections.abc import Iterable, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    r"""CSV in which a spreadsheet runs nothing: text that could start a formula gets an apostrophe first.

    >>> to_csv(["id", "text"], [(-1, "=1+1")])
    "id,text\r\n-1,'=1+1\r\n"
    """
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in rows)
    return out.getvalue()


def csv_cell(text: str) -> str:
    """One text as `to_csv` writes it in a row of several."""
    return to_csv([text, ""], ()).removesuffix(",\r\n")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
