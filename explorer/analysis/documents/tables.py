"""CSV and TSV as people save them: find the separator and the header, and read one column."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, tee
from typing import NamedTuple

from explorer.analysis.documents.columns import (
    HEAD,
    USUAL_NAMES,
    choose_column,
    column_question,
    has_usual_name,
    is_phrase,
    name_key,
)
from explorer.analysis.documents.records import Record
from explorer.analysis.documents.streams import UnreadableFile, suffix_of
from explorer.core import limits

#: Of two that fit equally well the first wins, since prose has commas and no tabs.
SEPARATORS = "\t,;|"
#: Stands for the separator in a table of one column, where a comma is part of the text.
NO_SEPARATOR = "\uffff"
#: Files with these separators are commonly written with no quoting at all.
OFTEN_UNQUOTED = ("\t", NO_SEPARATOR)
TITLE_ROWS = 8
NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")


class Row(NamedTuple):
    line: int
    cells: list[str]
    #: Whether it has a quote where no CSV writer would leave one.
    has_stray_quote: bool = False


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    #: People who type "a, b" mean no space, but in "a,b" a space after the comma belongs to the text.
    spaced: bool = False
    #: Lines that each have this many cells are rows, even between quotes. 0 trusts the quotes.
    row_width: int = 0


@dataclass(frozen=True)
class FirstRows:
    """A table's first rows, as one separator cuts them."""

    separator: str
    rows: list[Row]
    header: Row
    is_header_named: bool
    #: From 0 to 1: the share of the rows that have the same number of cells. One column counts as half.
    fit: float


class TextColumn(NamedTuple):
    name: str
    #: All of the table's columns.
    names: list[str]
    #: How many rows of title were above the header.
    title_rows: int
    cells: Iterator[Record]


def read_column(lines: Iterable[str], file: str, wanted: Sequence[str], *, trust_quotes: bool) -> TextColumn | None:
    """One column of a table, or None if the table has no rows.

    Where `wanted` is a number that the header doesn't have, there is no header, and columns are numbered from 1.
    """
    csv.field_size_limit(limits.TEXT.value)
    source, separators = _stated_separator(iter(lines))
    names = {name_key(name) for name in wanted or USUAL_NAMES}
    is_number = bool(wanted) and all(name.isdecimal() for name in wanted)
    # Each copy reads from the start, and only as far as it needs to.
    source, for_dialect, *for_layouts = tee(source, 2 + len(separators))
    layouts = [
        _layout(copy, separator, set() if is_number else names, is_wanted=bool(wanted))
        for copy, separator in zip(for_layouts, separators, strict=True)
    ]
    layout = max(filter(None, layouts), key=lambda each: (each.is_header_named, each.fit), default=None)
    if layout is None:
        return None
    header = [cell.strip().strip('"') for cell in layout.header.cells]
    dialect = _dialect(for_dialect, layout, file, trust_quotes=trust_quotes)
    rows = _rows(source, dialect, file)
    if is_number and not names.intersection(header):
        header = [str(number) for number in range(1, len(header) + 1)]
        index = choose_column(header, [], file, wanted)
        return TextColumn(header[index], header, 0, _cells(_equally_wide(rows, file, len(header)), index))
    body = _body(rows, file, layout.header)
    head = list(islice(body, HEAD))
    samples = [[row.cells[index] for row in head if index < len(row.cells)] for index in range(len(header))]
    if not wanted and not _is_header(header, samples, is_named=layout.is_header_named):
        raise column_question(f"{file} has no one column that is plainly the text, or has no header.", header)
    index = choose_column(header, samples, file, wanted)
    return TextColumn(header[index], header, layout.rows.index(layout.header), _cells(chain(head, body), index))


def _stated_separator(lines: Iterator[str]) -> tuple[Iterator[str], Sequence[str]]:
    """The separators to try, which Excel's `sep=;` line narrows to one, and the lines with that one emptied.

    The `#TYPE` line that Windows PowerShell's Export-Csv starts with is emptied too.
    """
    first = next(lines, "")
    if stated := re.fullmatch(r'"?sep=(.)"?\s*', first, re.IGNORECASE):
        return chain([""], lines), [stated[1]]
    if re.fullmatch(r"#TYPE \S+\s*", first):
        first = ""
    return chain([first], lines), [*SEPARATORS, NO_SEPARATOR]


def _layout(lines: Iterator[str], separator: str, names: set[str], *, is_wanted: bool) -> FirstRows | None:
    """The header is the first row that reaches the table's last column. A title above it is narrower.

    A title that is as wide is told by the empty row under it, if the row after that has a known name.
    """
    rows = list(islice(filter(_is_filled, _rows(lines, Dialect(separator), None)), HEAD))
    if not rows:
        return None
    width, alike = _commonest(len(row.cells) for row in rows)
    last_column, _ = _commonest(map(_last_filled, rows))
    first_full = next(row for row in rows if _last_filled(row) >= last_column or row is rows[-1])
    after_gap = [row for above, row in pairwise(rows[:TITLE_ROWS]) if row.line > above.line + 1]
    candidates = [first_full, *(row for row in after_gap if _last_filled(row) >= last_column)]
    if is_wanted:
        # The user's word finds a header that leaves its last columns unnamed, or a lone one right under its title.
        above = [row for row in rows[:TITLE_ROWS] if row.line < first_full.line and len(row.cells) >= width]
        candidates += rows[:TITLE_ROWS] if separator == NO_SEPARATOR else above
    # Under another separator, a title that is padded with tabs would pass for a name once they are stripped.
    candidates = [row for row in candidates if "\t" not in row.cells[0]]
    named = next((row for row in candidates if names.intersection(map(name_key, row.cells))), None)
    header = named or first_full
    if separator == NO_SEPARATOR:
        fit = 0.5
    elif len(header.cells) == 1:
        fit = 0
    elif named:
        fit = 1
    else:
        fit = alike / len(rows) if width > 1 else 0
    return FirstRows(separator, rows, header, named is not None, fit)


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """The width that most rows have, or the greater of two, and how many have it."""
    return max(Counter(widths).items(), key=lambda item: (item[1], item[0]))


def _is_header(header: Sequence[str], samples: Sequence[Sequence[str]], *, is_named: bool) -> bool:
    """It takes a usual name or a word above a column of numbers, and no cell that looks like those under it."""
    columns = list(zip(header, samples, strict=True))
    above_numbers = [
        cell for cell, values in columns if any(values) and all(NUMBER.fullmatch(value) for value in values if value)
    ]
    above_phrases = [cell for cell, values in columns if any(map(is_phrase, values))]
    # As in "text,Good morning all" above "text,How are you".
    is_repeated = any(cell and cell in values for cell, values in columns)
    is_sentence = not has_usual_name(above_phrases) and any(len(cell.split()) > 2 for cell in above_phrases)
    if is_repeated or is_sentence or any(map(NUMBER.fullmatch, above_numbers)):
        return False
    return is_named or bool(above_numbers)


def _dialect(lines: Iterator[str], layout: FirstRows, file: str, *, trust_quotes: bool) -> Dialect:
    cells = layout.header.cells
    spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
    dialect = Dialect(layout.separator, spaced=spaced)
    is_tsv = layout.separator == "\t" or (len(cells) == 1 and suffix_of(file) in (".tsv", ".tab"))
    if trust_quotes or not is_tsv:
        return dialect
    dialect = replace(dialect, row_width=len(cells))
    has_stray_quotes = any(row.has_stray_quote for row in islice(_rows(lines, dialect, file), HEAD))
    return replace(dialect, quoted=not has_stray_quotes)


def _rows(lines: Iterator[str], dialect: Dialect, file: str | None) -> Iterator[Row]:
    """With no `file` to blame, or where files are often unquoted, a quote that doesn't close is part of the text."""
    taken: list[str] = []
    returned: list[str] = []

    def feed() -> Iterator[str]:
        while (line := returned.pop() if returned else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    quote = '"' if dialect.quoted else None
    while True:
        reader = csv.reader(
            feed(), delimiter=dialect.separator, quotechar=quote, skipinitialspace=dialect.spaced, strict=True
        )
        try:
            for cells in reader:
                if len(taken) > 1 and _are_rows(taken, dialect, file, number):
                    break
                yield Row(number, cells, bool(dialect.row_width) and _has_bare_quote(cells, taken))
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if file and dialect.separator not in OFTEN_UNQUOTED:
                raise UnreadableFile(
                    f"{file} has a quote that doesn't close its cell, in the row at line {number:,} ({error}). "
                    'Put the cell in quotes, and write each quote inside it as "".'
                ) from None
        # The first line is a row as it stands, and the others are read again.
        yield Row(number, taken[0].rstrip("\r\n").split(dialect.separator), has_stray_quote=True)
        number += 1
        returned.extend(reversed(taken[1:]))
        taken.clear()


def _are_rows(lines: Sequence[str], dialect: Dialect, file: str | None, number: int) -> bool:
    """Whether the lines between two quotes of a TSV are rows of their own, and not one cell."""
    if not dialect.row_width or any('""' in line for line in lines):
        return False
    if dialect.row_width == 1:
        raise UnreadableFile(
            f"Line {number:,} of {file} starts with a quote that a later line closes. Set the file's format to csv "
            "if those lines are one text, or to lines if each is its own.",
            option="format",
        )
    if lines[0].rstrip("\r\n").endswith('\t"'):
        return False
    # A line of indented code has tabs too, but at its start.
    filled = [line for line in lines if line.strip()]
    return len(filled) > 1 and all(line.count("\t") + 1 == dialect.row_width and line[0] != "\t" for line in filled)


def _has_bare_quote(cells: Sequence[str], lines: Sequence[str]) -> bool:
    """A writer doubles each quote in a cell, and puts two more around that cell."""
    needed = sum(2 * cell.count('"') + 2 for cell in cells if '"' in cell)
    return sum(line.count('"') for line in lines) < needed


def _body(rows: Iterable[Row], file: str, header: Row) -> Iterator[Row]:
    """The rows under the header, without empty ones and repeats of the header."""
    width, last_named = len(header.cells), _last_filled(header)
    for row in rows:
        if row.line <= header.line or not _is_filled(row) or row.cells == header.cells:
            continue
        if len(row.cells) > width and _last_filled(row) > last_named:
            raise UnreadableFile(
                f"Line {row.line:,} of {file} has {len(row.cells)} cells, and its header has {width}. "
                "Put text that holds the separator in quotes."
            )
        yield row


def _equally_wide(rows: Iterable[Row], file: str, width: int) -> Iterator[Row]:
    """With no header to go by, rows of different widths may be lines of prose that happen to have commas."""
    for row in filter(_is_filled, rows):
        if len(row.cells) != width:
            raise UnreadableFile(
                f"Line {row.line:,} of {file} has another number of cells than the others' {width}. Put text that "
                "holds the separator in quotes, or set the file's format to lines if it is one column.",
                option="format",
            )
        yield row


def _cells(rows: Iterable[Row], index: int) -> Iterator[Record]:
    for line, cells, _ in rows:
        yield Record(line, cells[index] if index < len(cells) else None)


def _is_filled(row: Row) -> bool:
    return any(map(str.strip, row.cells))


def _last_filled(row: Row) -> int:
    """The number of the last cell that holds something, from 1."""
    return max((number for number, cell in enumerate(row.cells, 1) if cell.strip()), default=0)
