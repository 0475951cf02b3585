"""A corpus: files and folders, read a document at a time."""

import codecs
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import pyarrow as pa

from explorer.analysis.documents import records
from explorer.analysis.documents.records import HEAD, Numbered
from explorer.core.errors import ExplorerError

#: A text, or a long one in parts, which must be read before the next document.
Document = str | Iterator[str]

#: "text" is one document a file, and "lines" one a line.
FORMATS = ("text", "lines", "csv", "json", "parquet")
SUFFIXES = {".csv": "csv", ".tsv": "csv", ".tab": "csv", ".jsonl": "json", ".ndjson": "json"}
SUFFIXES |= {".parquet": "parquet", ".pq": "parquet", ".txt": "text", ".md": "text"}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
#: How a .json file of records starts: an array of objects or strings, or one object a line.
JSON_RECORDS = re.compile(r'\s*(\[\s*[{"]|\{.*\}\s*\n\s*\{)')
#: How much text is held at once.
PART_CHARS = 1 << 19
SMALL_BYTES = 2_000_000


@dataclass(frozen=True)
class File:
    path: Path
    #: For messages: without the folders above the one that the user named.
    name: str
    size: int
    in_folder: bool


class Corpus:
    """The documents in text files, CSV, TSV, JSONL, JSON and Parquet, and in folders of them.

    `column` is the column or field to read. Of several, each file uses the first that it has. `format` overrides what
    the files' names suggest, and `encoding` is a name that Python's codecs know.
    """

    def __init__(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        column: str | Sequence[str] = (),
        format: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        if format is not None and format not in FORMATS:
            raise ExplorerError(f"{format!r} is not a corpus format. Choose one of {', '.join(FORMATS)}.")
        try:
            codec = io.TextIOWrapper(io.BytesIO(), encoding.strip()).encoding
        except (LookupError, ValueError):
            raise ExplorerError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
        self.encoding, self.format = codecs.lookup(codec).name, format
        self.columns = [column] if isinstance(column, str) else list(column)
        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        self.files = list({file.path.resolve(): file for path in named for file in _list(path)}.values())
        if not self.files:
            raise ExplorerError("There are no files to read. Give text files, CSV, JSONL, Parquet, or a folder.")
        self.size = sum(file.size for file in self.files)
        self._restart()

    def _restart(self) -> None:
        self._bytes_read = 0.0
        self._read_as: dict[str, list[str]] = {}
        self._empty: Counter[str] = Counter()
        self._not_text: list[str] = []

    @property
    def fraction(self) -> float:
        """How much of the files has been read."""
        return min(self._bytes_read / max(self.size, 1), 1)

    @property
    def is_small(self) -> bool:
        """Whether it is sure to be quick to read, which a compressed file of any size is not."""
        suffixes = {file.path.suffix.lower() for file in self.files}
        formats = {self.format, *map(SUFFIXES.get, suffixes)}
        return self.size < SMALL_BYTES and "parquet" not in formats and suffixes.isdisjoint(COMPRESSIONS)

    @property
    def notes(self) -> list[str]:
        """How the files were read, and what was left out, each a sentence."""
        notes = [f"Read {some(names)} as {how}." for how, names in self._read_as.items()]
        if self._empty:
            notes.append(f"Left out empty documents: {self._empty.total():,}, in {some(list(self._empty))}.")
        if self._not_text:
            notes.append(f"Left out {some(self._not_text)}: not {self.encoding.upper()} text.")
        return notes

    def __iter__(self) -> Iterator[Document]:
        self._restart()
        done = 0
        for file in self.files:
            with self._reading(file), file.path.open("rb") as raw:
                yield from self._documents(file, raw, done)
            self._bytes_read = done = done + file.size

    def lines_of(self, file: File) -> Iterator[str]:
        """One file's lines, with their ends."""
        with self._reading(file), file.path.open("rb") as raw:
            yield from records.lines_of(self._decoded(file, raw))

    def _documents(self, file: File, raw: BinaryIO, done: int) -> Iterator[Document]:
        format = self._format_of(file)
        if format is None:
            self._not_text.append(file.name)
            return
        if format == "parquet":
            yield from self._texts(file, self._parquet(file, raw, done), "Row")
            return
        reader = self._decoded(file, raw)
        if format == "text":
            self._state(file, "text, one document a file")
            parts = self._parts(file, reader, raw, done)
            first = list(islice(parts, 2))
            yield from [chain(first, parts)] if len(first) > 1 else self._texts(file, enumerate(first or [""]), "")
            return
        values = {"lines": self._lines, "csv": self._table, "json": self._json}[format](file, reader)
        for count, text in enumerate(self._texts(file, values, "Line")):
            if not count % 16:
                self._bytes_read = done + raw.tell()
            yield text

    def _format_of(self, file: File) -> str | None:
        """None for a picture or the like that lies in a folder."""
        suffix = Path(file.name.lower()).suffix
        suffix = Path(file.name.lower().removesuffix(suffix)).suffix if suffix in COMPRESSIONS else suffix
        format = self.format or SUFFIXES.get(suffix)
        if format == "parquet":
            return format
        try:
            with file.path.open("rb") as raw:
                head = self._decoded(file, raw).read(PART_CHARS if suffix == ".json" else 4000)
        except UnicodeError:
            head = None
        # UTF-16 and binary files can pass for UTF-8, but are full of NULs.
        if head is None or head.count("\0") > 1 + len(head) / 100:
            if file.in_folder and SUFFIXES.get(suffix) in (None, "parquet"):
                return None
            raise self._not_decodable(file)
        is_records = JSON_RECORDS.match(head) or (self.columns and not file.in_folder)
        return format or ("json" if suffix == ".json" and is_records else "text")

    def _decoded(self, file: File, raw: BinaryIO) -> TextIO:
        if compression := COMPRESSIONS.get(Path(file.name.lower()).suffix):
            raw = pa.CompressedInputStream(raw, compression)
        return io.TextIOWrapper(raw, "utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline="")

    def _parts(self, file: File, reader: TextIO, raw: BinaryIO, done: int) -> Iterator[str]:
        with self._reading(file):
            while part := reader.read(PART_CHARS):
                self._bytes_read = done + raw.tell()
                yield part

    def _lines(self, file: File, reader: TextIO) -> Iterator[Numbered]:
        self._state(file, "text, one document a line")
        lines = enumerate(records.lines_of(reader), 1)
        return ((number, line.rstrip("\r\n")) for number, line in lines if not line.isspace())

    def _table(self, file: File, reader: TextIO) -> Iterator[Numbered]:
        header, rows = records.table_records(reader, file.name, self.columns)
        head = list(islice(rows, HEAD))
        if not header:
            return rows
        samples = [[cells[index] for _, cells in head if index < len(cells)] for index in range(len(header))]
        index = records.choose_column(header, samples, file.name, self.columns)
        self._state(file, f"a table, column {header[index]!r}")
        return ((line, cells[index] if index < len(cells) else None) for line, cells in chain(head, rows))

    def _json(self, file: File, reader: TextIO) -> Iterator[Numbered]:
        rest = records.json_records(reader, file.name)
        head = list(islice(rest, HEAD))
        if not any(isinstance(record, dict) for _, record in head):
            self._state(file, "JSON, one document a value")
            return chain(head, rest)
        path = self._field(file, [record for _, record in head], "JSON records")
        return (
            (line, records.field_at(record, path) if isinstance(record, dict) else record)
            for line, record in chain(head, rest)
        )

    def _parquet(self, file: File, raw: BinaryIO, done: int) -> Iterator[Numbered]:
        # Imported here because it takes longer than a small text file does.
        from pyarrow.parquet import ParquetFile

        table = ParquetFile(raw, pre_buffer=False, buffer_size=1 << 20)
        head = next(table.iter_batches(HEAD, use_threads=False), None)
        if head is None:
            return
        path, row = self._field(file, head.to_pylist(), "Parquet"), 0
        for batch in table.iter_batches(256, columns=path[:1], use_threads=False):
            self._bytes_read = done + file.size * row / table.metadata.num_rows
            for value in batch.column(0).to_pylist():
                row += 1
                yield row, records.field_at(value, path[1:])

    def _field(self, file: File, head: list[Any], format: str) -> tuple[str, ...]:
        fields = records.leaves(head)
        names = [".".join(path) for path in fields]
        index = records.choose_column(names, list(fields.values()), file.name, self.columns)
        self._state(file, f"{format}, field {names[index]!r}")
        return list(fields)[index]

    def _texts(self, file: File, values: Iterable[Numbered], unit: str) -> Iterator[str]:
        for number, value in values:
            if isinstance(value, (list, dict)):
                raise ExplorerError(
                    f"{unit} {number:,} of {file.name} holds a {'list' if isinstance(value, list) else 'nested record'}"
                    ", not text. Name a column of text. For conversations, use `chat` or the Chat tab."
                )
            if value is None or value == "":
                self._empty[file.name] += 1
                continue
            text = value.decode() if isinstance(value, bytes) else str(value)
            try:
                text.isascii() or text.encode()
            except UnicodeEncodeError as error:
                raise ExplorerError(
                    f"{unit} {number:,} of {file.name} holds U+{ord(text[error.start]):04X}, half of a surrogate pair, "
                    "which no tokenizer can read. Remove it."
                ) from None
            yield text

    def _state(self, file: File, how: str) -> None:
        self._read_as.setdefault(how, []).append(file.name)

    @contextmanager
    def _reading(self, file: File) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self._not_decodable(file) from None
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise ExplorerError(f"{file.name} can't be read: {reason}. Check that it is whole and readable.") from None

    def _not_decodable(self, file: File) -> ExplorerError:
        return ExplorerError(
            f'{file.name} is not {self.encoding.upper()} text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), '
            "or set the encoding, such as cp1252 or utf-16."
        )


def batches(documents: Iterable[Document]) -> Iterator[list[str] | Iterator[str]]:
    """Lists of short documents, and between them the parts of each long one."""
    batch: list[str] = []
    size = 0
    for document in [documents] if isinstance(documents, str) else documents:
        if not isinstance(document, str):
            if not isinstance(document, Iterator):
                raise ExplorerError(f"A document must be text, not {type(document).__name__}. Pass only strings.")
            yield document
        elif len(document) > PART_CHARS:
            yield (document[start : start + PART_CHARS] for start in range(0, len(document), PART_CHARS))
        elif document:
            batch.append(document)
            # A document takes memory of its own, however short it is.
            size += len(document) + 100
            if size >= PART_CHARS:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def parts(documents: Iterable[Document]) -> Iterator[list[str]]:
    """Like `batches`, where it doesn't matter that the parts of a long document belong together."""
    for batch in batches(documents):
        yield from [batch] if isinstance(batch, list) else ([part] for part in batch)


def fraction_read(documents: Iterable[Document]) -> float:
    return documents.fraction if isinstance(documents, Corpus) else 0


def _list(named: str | os.PathLike[str]) -> Iterator[File]:
    """A file, or the files under a folder in order, without hidden ones."""

    def refuse(error: OSError) -> None:
        raise error

    top = Path(os.path.expanduser(named))  # noqa: PTH111 (Path's raises for an unknown ~user)
    try:
        if not top.is_dir():
            size = top.stat().st_size
            if not top.is_file():
                raise ExplorerError(f"{named} is not a file or folder. Write the text to a file first.")
            yield File(top, top.name, size, in_folder=False)
            return
        for folder, folders, names in os.walk(top, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in sorted(Path(folder, name) for name in names if not name.startswith(".")):
                if path.is_file():
                    yield File(path, path.relative_to(top).as_posix(), path.stat().st_size, in_folder=True)
    except OSError as error:
        raise ExplorerError(f"{error.filename} can't be read: {error.strerror}. Check the path.") from None


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
