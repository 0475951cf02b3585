"""Read tables and JSON as people save them, a record at a time, and find the column that holds the text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, TextIO

from explorer.core import limits
from explorer.core.errors import ExplorerError

#: What a text column is usually called, likeliest first.
USUAL_COLUMNS = ("text", "content", "code", "body", "document", "sentence")
SEPARATORS = ",\t;|"
#: Stands for the separator in a table of one column, where a comma is part of the text.
NO_SEPARATOR = "\uffff"
#: How many records are looked at to find the header and the column.
HEAD = 50
TITLE_ROWS = 8
BLOCK_CHARS = 1 << 18
BETWEEN_RECORDS = re.compile(r"[\s,\]\ufeff]*")
COLUMN_NAME = re.compile(r"[^\W\d][\w.()/-]{0,39}(?: [\w()/-]{1,20}){0,2}")

#: A record, after the line or row that it starts on.
Numbered = tuple[int, Any]


def lines_of(reader: TextIO) -> Iterator[str]:
    """With their line ends. A line past the limit on a text is refused before it fills memory."""
    while line := reader.readline(limits.TEXT.value + 1):
        limits.TEXT.check(len(line))
        yield line


def json_records(reader: TextIO, name: str) -> Iterator[Numbered]:
    """The values in JSONL, or in one JSON array, however they are spread over lines."""
    decode = json.JSONDecoder().raw_decode
    block, line, counted = reader.read(BLOCK_CHARS), 1, 0
    at = opening.end() if (opening := re.match(r"\s*\[", block)) else 0
    while True:
        at = BETWEEN_RECORDS.match(block, at).end()  # type: ignore[union-attr]
        line += block.count("\n", counted, at)
        counted = at
        try:
            record, at = decode(block, at)
        except RecursionError:
            raise limits.JSON_DEPTH.error() from None
        except json.JSONDecodeError as error:
            # No JSON token spans lines, so only a fault in the last line can be a record that the block cut short.
            more = "" if "\n" in block[error.pos :] else reader.read(max(BLOCK_CHARS, len(block) - at))
            if more:
                limits.TEXT.check(len(block) - at)
                block, at, counted = block[at:] + more, 0, 0
            elif at == len(block):
                return
            else:
                raise ExplorerError(
                    f"{name} is not valid JSON in the record at line {line:,}: {error.msg.removesuffix(' at')}. "
                    "Correct or remove that record."
                ) from None
        except ValueError as error:
            raise ExplorerError(f"{name} is not valid JSON at line {line:,}: {error}") from None
        else:
            yield line, record


def table_records(reader: TextIO, name: str, wanted: Sequence[str]) -> tuple[list[str], Iterator[Numbered]]:
    """A CSV or TSV file's header, and the rows under it that aren't empty.

    Where `wanted` is a number that no header has, the table has no header, and its columns are numbered from 1.
    """
    csv.field_size_limit(limits.TEXT.value)
    lines = lines_of(reader)
    head = list(islice(lines, 20 * HEAD))
    separators: Sequence[str] = [*SEPARATORS, NO_SEPARATOR]
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE)):
        separators, head[0] = stated[1], ""
    names = {_key(column) for column in wanted or USUAL_COLUMNS}
    by_number = bool(wanted) and all(column.isdecimal() for column in wanted)
    layouts = [(*_layout(head, each, set() if by_number else names), each) for each in separators]
    _, header_line, header, separator = max(layouts, key=lambda layout: layout[0])
    # People who type "a, b" mean no space, but in "a,b" a space after the comma belongs to the text.
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    rows = _rows(chain(head, lines), name, separator, spaced=spaced)
    if by_number and not names & set(map(_key, header)):
        header, header_line = [str(number) for number in range(1, len(header) + 1)], 0
    header = [cell.strip().strip('"') for cell in header]
    return header, _body(rows, name, header, header_line)


def _layout(head: list[str], separator: str, names: set[str]) -> tuple[tuple[float, ...], int, list[str]]:
    """How well a separator fits, and the header that it gives, after its line number."""
    rows = [row for row in islice(_rows(iter(head), None, separator), HEAD) if _filled(row[1])]
    if not rows:
        return (), 0, []
    width, alike = Counter(len(cells) for _, cells in rows).most_common(1)[0]
    # A title above the header fills fewer cells than the header does.
    rising: list[Numbered] = []
    for row in rows:
        if not rising or _filled(row[1]) > _filled(rising[-1][1]):
            rising.append(row)
    if named := [row for row in rising if names & set(map(_key, row[1]))]:
        return (2, _filled(named[-1][1]), len(named[-1][1]), separator == NO_SEPARATOR), *named[-1]
    if separator == NO_SEPARATOR:
        return _one_column(rows, names)
    full = _filled(rising[-1][1])
    wide = (row for row in rising if _filled(row[1]) >= min(full, width) - (not row[1][0] and len(row[1]) == width))
    return (1, alike / len(rows) if width > 1 else 0, separator == "\t", width), *next(wide)


def _one_column(rows: list[Numbered], names: set[str]) -> tuple[tuple[float, ...], int, list[str]]:
    """Here a title is as wide as the header. It is told by its several words, and by the empty row under it."""
    if named := [row for row in rows[:TITLE_ROWS] if _key(row[1][0]) in names]:
        return (2, 1), *named[0]
    after_gap = (row for above, row in pairwise(rows[:TITLE_ROWS]) if row[0] > above[0] + 1 and " " in above[1][0])
    below_title = (row for row in after_gap if " " in rows[0][1][0] and row[1][0].isidentifier())
    return (1, 0.5), *next(below_title, rows[0])


def _rows(lines: Iterator[str], name: str | None, separator: str, *, spaced: bool = False) -> Iterator[Numbered]:
    """With no `name` to blame, or where files are commonly written unquoted, a stray quote is part of the text."""
    taken: list[str] = []
    again: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.pop() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if name and separator not in ("\t", NO_SEPARATOR):
                raise ExplorerError(
                    f"{name} has a quote that doesn't close its cell, in the row at line {number:,} ({error}). "
                    'Put the cell in quotes, and write each quote inside it as "".'
                ) from None
        yield number, taken[0].rstrip("\r\n").split(separator)
        number += 1
        again.extend(reversed(taken[1:]))
        taken.clear()


def _body(rows: Iterable[Numbered], name: str, header: list[str], header_line: int) -> Iterator[Numbered]:
    named = max((number for number, cell in enumerate(header, 1) if cell), default=0)
    for line, cells in rows:
        if line <= header_line or not any(map(str.strip, cells)) or cells == header:
            continue
        if len(cells) > len(header) and _filled(cells[named:]):
            raise ExplorerError(
                f"Line {line:,} of {name} has {len(cells)} cells, and its header has {len(header)}. "
                "Put text that holds the separator in quotes."
            )
        yield line, cells


def _filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _key(column: str) -> str:
    return re.sub(r"[\s_-]+", " ", column.strip().strip('"')).casefold()


def leaves(records: Iterable[Any]) -> dict[tuple[str, ...], list[Any]]:
    """Each field's values, by its path through nested objects.

    >>> leaves([{"a": {"b": 1}}, {"a": {"b": 2}, "c": 3}])
    {('c',): [3], ('a', 'b'): [1, 2]}
    """
    found: dict[tuple[str, ...], list[Any]] = {}
    pending: list[tuple[tuple[str, ...], Any]] = [((), record) for record in records if isinstance(record, dict)]
    for path, value in pending:
        if isinstance(value, dict):
            pending += [((*path, key), child) for key, child in value.items()]
        else:
            found.setdefault(path, []).append(value)
    return found


def field_at(record: Any, path: Sequence[str]) -> Any:
    """A field of a nested record, or None. A key may differ from the path's in letter case."""
    for key in path:
        if not isinstance(record, dict):
            return None
        if key not in record:
            key = next((other for other in record if _key(other) == _key(key)), key)
        record = record.get(key)
    return record


def choose_column(columns: Sequence[str], samples: Sequence[Sequence[Any]], name: str, wanted: Sequence[str]) -> int:
    """The first wanted column that there is; with none wanted, one with a usual name, or the only one of prose."""
    for column in wanted or USUAL_COLUMNS:
        found = [index for index, each in enumerate(columns) if each == column]
        found = found or [index for index, each in enumerate(columns) if _key(each) == _key(column)]
        # "code" is as often a country's or a product's.
        if found and not wanted and not _is_prose(samples[found[0]]) and any(map(_is_prose, samples)):
            continue
        if len(found) > 1:
            raise ExplorerError(f"{name} has {len(found)} columns named {column!r}. Rename all but the one to read.")
        if found:
            return found[0]
    prose = [index for index, values in enumerate(samples) if _is_prose(values)]
    if not wanted and len(prose) == 1 and COLUMN_NAME.fullmatch(columns[prose[0]]):
        return prose[0]
    listed = ", ".join(repr(column[:40]) for column in columns[:20]) or "none"
    fact = f"has no column {' or '.join(map(repr, wanted))}" if wanted else "has no one column that is plainly the text"
    raise ExplorerError(
        f"{name} {fact}. Its columns are {listed}. Name the column to read, give its number if the file is a table "
        "with no header, or set the format to text."
    )


def _is_prose(values: Sequence[Any]) -> bool:
    """Whether values are mostly several words or, as in Chinese and Thai, letters of a script without spaces."""
    texts = [value[:200] for value in values if isinstance(value, str) and value.strip()]
    wordy = [text for text in texts if len(text.split(None, 2)) > 2 or (len(text) > 7 and max(text) >= "\u0e00")]
    not_dates = [text for text in wordy if 4 * sum(map(str.isdigit, text)) < len(text)]
    return 2 * len(not_dates) > len(texts)
