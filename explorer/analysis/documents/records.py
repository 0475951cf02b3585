"""The one reader of JSONL, JSON and Parquet: a record at a time, each with its place in the file."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from explorer.analysis.documents.json_tables import table_in
from explorer.analysis.documents.streams import (
    OTHER_FILES,
    UnreadableFile,
    byte_blocks,
    decode_blocks,
    read_errors,
    suffix_of,
)
from explorer.core import limits
from explorer.core.errors import OverLimit
from explorer.core.progress import Progress, no_progress

PARQUET_SUFFIXES = (".parquet", ".pq")
JSONL_SUFFIXES = (".jsonl", ".jsonlines", ".ndjson")
BATCH_ROWS = 256
#: A byte-order mark is left between the records by joining files.
BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
DECODER = json.JSONDecoder()


class Record(NamedTuple):
    #: From 1: a line of JSONL, a place in a JSON list, or a row of Parquet.
    number: int
    value: Any
    unit: Literal["line", "record", "row"] = "line"
    #: Why a line isn't JSON, as a phrase. Its `value` is then None.
    error: str | None = None


def read_records(path: str | os.PathLike[str], *, progress: Progress = no_progress) -> Iterator[Record]:
    """Stream the records of a JSONL, JSON or Parquet file. JSON may be compressed as .gz, .bz2, .xz or .zst.

    A line that isn't JSON is a record with an `error`, and the reading goes on. `progress` counts the file's bytes.
    """
    path = Path(path)
    name, step = path.name, f"Reading {path.name}"
    if suffix_of(name) in OTHER_FILES:
        raise UnreadableFile(f"{name} is {OTHER_FILES[suffix_of(name)][0]}. Give JSONL, JSON or Parquet.")
    with read_errors(name):
        size, raw = path.stat().st_size, path.open("rb")

    def reported(blocks: Iterable[bytes]) -> Iterator[bytes]:
        done = 0
        for block in blocks:
            done = raw.tell() if raw.seekable() else done + len(block)
            progress(step, done, size)
            yield block

    with raw:
        if suffix_of(name) in PARQUET_SUFFIXES:
            yield from parquet_records(raw, name, on_share=lambda share: progress(step, int(size * share), size))
            return
        try:
            yield from json_records(decode_blocks(reported(byte_blocks(raw, name)))[0], name)
        except UnicodeError:
            raise UnreadableFile(f"{name} is not UTF-8 text, as JSON must be. Save it as UTF-8.") from None


def json_records(blocks: Iterable[str], name: str) -> Iterator[Record]:
    r"""The records in JSON text: its lines' values, the items of its one list, or the table in its one object.

    >>> [(number, value) for number, value, *_ in json_records(['[1]\n\n{oops\n[2]'], "a.jsonl")]
    [(1, [1]), (3, None), (4, [2])]
    """
    reader = _JsonReader(blocks)
    if reader.next_character() == "[" and not reader.starts_with_a_line_of_jsonl():
        yield from _list_items(reader, name)
        return
    values = _values(reader)
    first = list(islice(values, 2))
    if len(first) == 1 and suffix_of(name) not in JSONL_SUFFIXES and (table := table_in(first[0].value)) is not None:
        yield from (Record(number, value, "record") for number, value in enumerate(table, 1))
    else:
        yield from chain(first, values)


def _values(reader: "_JsonReader") -> Iterator[Record]:
    while reader.next_character():
        line = reader.line
        try:
            record = Record(line, reader.value())
        except ValueError as error:
            record = Record(line, None, error=_reason(error))
            reader.skip_bad_value()
        yield record


def _list_items(reader: "_JsonReader", name: str) -> Iterator[Record]:
    """Past a fault in a list there is no telling where the next item starts, so that ends the reading."""
    reader.skip_character()
    number = 0
    try:
        while reader.next_character() != "]":
            number += 1
            yield Record(number, reader.value(), "record")
    except ValueError as error:
        raise UnreadableFile(
            f"{name} is not valid JSON in the record at line {reader.line:,}: {_reason(error)}. "
            "Correct or remove that record."
        ) from None
    reader.skip_character()
    if reader.next_character():
        raise UnreadableFile(f"{name} goes on after its list, at line {reader.line:,}. Join it all in one list.")


def _reason(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" at").removesuffix(" starting")
    return str(error)


class _JsonReader:
    """A position in a stream of text, of which only the present value is kept."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._blocks = iter(blocks)
        self._text, self._at = "", 0
        self.line = 1

    def next_character(self) -> str:
        """Move to the start of the next value. At the end of the text, this is empty."""
        while True:
            self._move_to(BETWEEN_RECORDS.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip_character(self) -> None:
        self._at += 1

    def value(self) -> Any:
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise ValueError(f"the nesting of JSON is over the limit of {limits.JSON_DEPTH}") from None
            except json.JSONDecodeError as error:
                # No JSON token spans lines, so only a fault in the last line can be a value that a block cut short.
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    raise
            else:
                # A number may go on in the next block, after its "." or "e+" too.
                if len(self._text) - end > 2 or not self._read_more():
                    self._move_to(end)
                    return value

    def skip_bad_value(self) -> None:
        """Skip the line. If it only opens a value, skip the indented lines under it too, and the closing one."""
        if self._take_line().strip() not in ("{", "["):
            return
        while self._text[self._at : self._line_end()].startswith((" ", "\t", "}", "]")):
            self._take_line()

    def starts_with_a_line_of_jsonl(self) -> bool:
        """Whether a line that starts with "[" is followed by another, as in a file of one list of messages a line."""
        while not (found := re.compile(r"([^\r\n]*)[\r\n]\s*(\S)").match(self._text, self._at)):
            if len(self._text) > limits.TEXT.value / 4 or not self._read_more():
                return False
        first_line, next_start = found[1].rstrip(), found[2]
        return next_start != "]" and (first_line.endswith("]") or (next_start == "[" and first_line[-1] not in "[,"))

    def _take_line(self) -> str:
        end = self._line_end()
        line = self._text[self._at : end]
        self._move_to(end)
        return line

    def _line_end(self) -> int:
        while (end := self._text.find("\n", self._at)) < 0:
            if not self._read_more():
                return len(self._text)
        return end + 1

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """At least double what is held, so that a long value is parsed only a few times."""
        held = len(self._text) - self._at
        if held > limits.TEXT.value:
            raise OverLimit(f"One JSON value is over the limit of {limits.TEXT}. Save it as JSONL, a record a line.")
        more, size = [], 0
        while size <= held and (block := next(self._blocks, None)) is not None:
            more.append(block)
            size += len(block)
        if size:
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return size > 0


def parquet_records(
    raw: BinaryIO, name: str, *, columns: Sequence[str] | None = None, on_share: Callable[[float], None]
) -> Iterator[Record]:
    """Rows as records, of all columns or just these. `on_share` is told how much of the file is done, from 0 to 1."""
    # Imported here because it takes longer than reading a small text file does.
    from pyarrow.parquet import ParquetFile

    with read_errors(name):
        table = ParquetFile(raw, pre_buffer=False, buffer_size=1 << 20)
        batches = table.iter_batches(BATCH_ROWS, columns=columns, use_threads=False)
    number = 0
    while True:
        with read_errors(name):
            batch = next(batches, None)
            if batch is None:
                return
            rows = batch.to_pylist(maps_as_pydicts="lossy")
        on_share(number / max(table.metadata.num_rows, 1))
        for row in rows:
            number += 1
            yield Record(number, without_nulls(row), "row")


def parquet_columns(raw: BinaryIO) -> list[str]:
    from pyarrow.parquet import read_schema

    return list(read_schema(raw).names)


def without_nulls(value: Any) -> Any:
    """Arrow gives every record every field that any of them has. Leave out those that it filled in.

    >>> without_nulls({"messages": [{"role": "user", "tool_calls": None}], "tools": None})
    {'messages': [{'role': 'user'}]}
    """
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    if isinstance(value, list):
        return [without_nulls(child) for child in value]
    return value
