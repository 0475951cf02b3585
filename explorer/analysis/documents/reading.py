"""One file's documents, and a record of how they were read."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, BinaryIO

from explorer.analysis.documents import columns, records, streams, tables
from explorer.analysis.documents.listing import RECORD_FORMATS, File
from explorer.analysis.documents.records import Record
from explorer.analysis.documents.streams import OTHER_FILES, UnreadableFile, suffix_of
from explorer.core.wording import shorten

#: A text, or a long one in parts, which must be read before the next document.
Document = str | Iterator[str]

#: How much text is held at once.
PART_CHARS = 1 << 19
FIRST_DOCUMENTS, FIRST_CHARS = 3, 80
#: How a .json file of records starts: a list of objects, strings or conversations, or one object a line.
JSON_RECORDS = re.compile(r'\s*(\[\s*(\[\s*)?[{"]|\{.*\}[^\S\n]*\n\s*\{)')


@dataclass
class FileReading:
    """How a file was read."""

    file: File
    #: One of the corpus formats, or None for a file in a folder that was left out.
    format: str | None = None
    #: In words, such as "a table, column 'text'"; or for a file that was left out, what it is.
    how: str = ""
    encoding: str = "utf-8"
    #: All the columns or fields that it has.
    columns: list[str] = field(default_factory=list)
    #: The starts of its first documents.
    first_documents: list[str] = field(default_factory=list)
    empty_documents: int = 0
    title_rows: int = 0


class FileReader:
    """Iterating it gives the documents. Meanwhile it fills in `reading`, and says how far it is."""

    def __init__(self, file: File, *, plain_format: str = "text") -> None:
        self.file, self.reading = file, FileReading(file)
        #: The record that the last document came from, or None for a whole file.
        self.record: Record | None = None
        self.bytes_read = 0
        self._plain_format = plain_format

    def __iter__(self) -> Iterator[Document]:
        with self._errors():
            self.reading.format = format = self._format()
            if format is None:
                return
            with self._opened() as raw:
                if format == "text":
                    yield from self._whole(raw)
                else:
                    read = {"lines": self._lines, "csv": self._table, "json": self._json, "parquet": self._parquet}
                    yield from self._texts(read[format](raw))

    def _format(self) -> str | None:
        file, suffix = self.file, suffix_of(self.file.name)
        format = file.stated_format
        if format == "parquet":
            return format
        if suffix in OTHER_FILES:
            self.reading.how, advice = OTHER_FILES[suffix]
            if file.in_folder:
                return None
            raise UnreadableFile(f"{file.name} is {self.reading.how}, which isn't read. {advice}")
        # JSON is Unicode by definition, so an encoding that was meant for other files never garbles it.
        if not self._is_json_or_parquet():
            self.reading.encoding = file.encoding
            self._check_shared_encoding()
        try:
            start = self._start(PART_CHARS if suffix == ".json" else 4000)
        except UnicodeError:
            start = None
        if start is None or streams.is_full_of_nuls(start):
            if not file.in_folder or suffix in (*RECORD_FORMATS, ".txt", ".md", ".json"):
                raise self._not_decodable()
            self.reading.how = f"not {self.reading.encoding.upper()} text"
            return None
        if format is None and suffix == ".json" and self._holds_json_records(start):
            return "json"
        if format is None and suffix == ".txt" and self._starts_with_a_header(start):
            return "csv"
        return format or self._plain_format

    def _is_json_or_parquet(self) -> bool:
        return self.file.stated_format in ("json", "parquet") or suffix_of(self.file.name) == ".json"

    def _check_shared_encoding(self) -> None:
        """Most encodings accept any bytes, so one that was meant for other files would garble UTF-8 with no error."""
        file = self.file
        if not file.shares_encoding or file.encoding == "utf-8":
            return
        with self._opened() as raw:
            is_ambiguous = streams.is_unmarked_utf8(streams.byte_blocks(raw, file.name))
        if is_ambiguous:
            raise UnreadableFile(
                f"{file.encoding} was given for several files, and {file.name} is also valid UTF-8, which gives "
                "another text. Set this file's own encoding, or give the other only to the files that need it.",
                option="encoding",
            )

    def _starts_with_a_header(self, start: str) -> bool:
        """Excel saves a table with tabs, and its "Unicode Text", under a name that ends in .txt."""
        cells = start.splitlines()[0].split("\t") if start else []
        names = map(columns.name_key, self.file.columns or columns.USUAL_NAMES)
        is_table = len(list(filter(None, cells))) > 1 or bool(self.file.columns)
        return is_table and not set(names).isdisjoint(map(columns.name_key, cells))

    def _start(self, characters: int) -> str:
        with self._opened() as raw:
            start = next(_parts(self._blocks(raw), characters), "")
        self.bytes_read = 0
        return start

    def _holds_json_records(self, start: str) -> bool:
        """As opposed to a file such as package.json, which is a text."""
        if JSON_RECORDS.match(start) or (self.file.columns and not self.file.in_folder):
            return True
        if not start.lstrip().startswith("{"):
            return False
        with self._opened() as raw:
            first = next(records.json_records(self._blocks(raw), self.file.name))
        self.bytes_read = 0
        if first.unit == "record":
            return True
        values = first.value or {}
        return isinstance(values.get("text"), str) or any(map(columns.is_conversation, values.values()))

    def _opened(self) -> BinaryIO:
        with streams.read_errors(self.file.name):
            return self.file.path.open("rb")

    def _blocks(self, raw: BinaryIO) -> Iterator[str]:
        blocks, encoding = streams.decode_blocks(streams.byte_blocks(raw, self.file.name), self.reading.encoding)
        self.reading.encoding = encoding
        for block in blocks:
            self.bytes_read = self.file.size if raw.closed else raw.tell()
            yield block

    def _whole(self, raw: BinaryIO) -> Iterator[Document]:
        self.reading.how = "text, one document a file"
        parts = self._guarded(_parts(self._blocks(raw), PART_CHARS))
        first = list(islice(parts, 2))
        if not first:
            self.reading.empty_documents += 1
            return
        self.reading.first_documents.append(shorten(first[0], FIRST_CHARS))
        yield chain(first, parts) if len(first) > 1 else first[0]

    def _guarded(self, parts: Iterator[str]) -> Iterator[str]:
        """A long document's parts are read after `__iter__` has handed it over."""
        with self._errors():
            yield from parts

    def _lines(self, raw: BinaryIO) -> Iterator[Record]:
        self.reading.how = "text, one document a line"
        lines = enumerate(streams.lines_of(self._blocks(raw)), 1)
        return (Record(number, line.rstrip("\r\n")) for number, line in lines if not line.isspace())

    def _table(self, raw: BinaryIO) -> Iterator[Record]:
        file, self.reading.how = self.file, "a table"
        lines = streams.lines_of(self._blocks(raw))
        column = tables.read_column(lines, file.name, file.columns, trust_quotes=file.format == "csv")
        if column is None:
            return iter(())
        self.reading.how = f"a table, column {column.name!r}"
        self.reading.columns, self.reading.title_rows = column.names, column.title_rows
        return column.cells

    def _json(self, raw: BinaryIO) -> Iterator[Record]:
        rest = map(self._valid, records.json_records(self._blocks(raw), self.file.name))
        head = list(islice(rest, columns.HEAD))
        if not any(isinstance(record.value, dict) for record in head):
            self.reading.how = "JSON, one document a value"
            return chain(head, rest)
        return self._field_values(chain(head, rest), self._field(head, "JSON records"))

    def _valid(self, record: Record) -> Record:
        if record.error:
            raise UnreadableFile(
                f"{self.file.name} is not valid JSON in the record at line {record.number:,}: {record.error}. "
                "Correct or remove that record."
            )
        return record

    def _parquet(self, raw: BinaryIO) -> Iterator[Record]:
        def on_share(share: float) -> None:
            self.bytes_read = int(self.file.size * share)

        self.reading.how = "Parquet"
        head = list(islice(records.parquet_records(raw, self.file.name, on_share=on_share), columns.HEAD))
        if not head:
            return iter(())
        path = self._field(head, "Parquet", also=records.parquet_columns(raw))
        rows = records.parquet_records(raw, self.file.name, columns=path[:1], on_share=on_share)
        return self._field_values(rows, path)

    def _field(self, head: list[Record], kind: str, also: Iterable[str] = ()) -> tuple[str, ...]:
        """The path of the field to read. `also` names fields that the first records may have no value for."""
        fields = columns.fields_of(record.value for record in head)
        seen = {path[0] for path in fields}
        fields |= {(name,): [] for name in also if name not in seen}
        names = self.reading.columns = [".".join(path) for path in fields]
        index = columns.choose_column(names, list(fields.values()), self.file.name, self.file.columns)
        path = list(fields)[index]
        self.reading.how = f"{kind}, field {names[index]!r}"
        if any(map(columns.is_conversation, fields[path])):
            self.reading.how += " (only the messages' text, with no chat template)"
        return path

    def _field_values(self, found: Iterable[Record], path: tuple[str, ...]) -> Iterator[Record]:
        for number, record, unit, _ in found:
            value = columns.field_at(record, path) if isinstance(record, dict) else record
            # As when two data sets were joined: such a record isn't an empty one.
            if value is None and not self.file.columns and (other := columns.usual_text_field(record)):
                raise UnreadableFile(
                    f"{unit.capitalize()} {number:,} of {self.file.name} has its text in {other!r}, and others in "
                    f"{'.'.join(path)!r}. Give them all one field, or name the one to read.",
                    option="column",
                    columns=dict.fromkeys([*self.reading.columns, other]),
                )
            yield Record(number, value, unit)

    def _texts(self, values: Iterable[Record]) -> Iterator[str]:
        first_documents = self.reading.first_documents
        for record in values:
            self.record, text = record, record.value
            if not isinstance(text, str):
                text = self._as_text(text)
            if not text:
                self.reading.empty_documents += 1
                continue
            try:
                text.isascii() or text.encode()
            except UnicodeEncodeError as error:
                raise UnreadableFile(
                    f"{self._place()} holds U+{ord(text[error.start]):04X}, half of a surrogate pair, which no "
                    "tokenizer can read. Remove it."
                ) from None
            if len(first_documents) < FIRST_DOCUMENTS:
                first_documents.append(shorten(text, FIRST_CHARS))
            yield text

    def _as_text(self, value: Any) -> str:
        if value is None or value == []:
            return ""
        if columns.is_conversation(value):
            return columns.conversation_text(value)
        if isinstance(value, list | dict):
            kind = "list" if isinstance(value, list) else "nested record"
            fact = f"{self._place()} holds a {kind}, not text."
            if names := self.reading.columns:
                raise UnreadableFile(f"{fact} Name a column of text or of messages.", option="column", columns=names)
            raise UnreadableFile(f"{fact} Save it with named fields, or set its format to text.", option="format")
        return value.decode() if isinstance(value, bytes) else str(value)

    def _place(self) -> str:
        if self.record is None:
            return self.file.name
        return f"{self.record.unit.capitalize()} {self.record.number:,} of {self.file.name}"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Make each error say which file it is about."""
        try:
            try:
                yield
            except UnicodeError:
                raise self._not_decodable() from None
        except UnreadableFile as error:
            error.path = self.file.path
            raise

    def _not_decodable(self) -> UnreadableFile:
        name = self.file.name
        if self._is_json_or_parquet():
            return UnreadableFile(f"{name} holds text that is not UTF-8, as its format requires. Save it as UTF-8.")
        return UnreadableFile(
            f'{name} is not {self.reading.encoding.upper()} text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), '
            "or set its encoding, such as cp1252.",
            option="encoding",
        )


def _parts(blocks: Iterable[str], characters: int) -> Iterator[str]:
    """Blocks joined until they have at least this many characters."""
    held = ""
    for block in blocks:
        held += block
        if len(held) >= characters:
            yield held
            held = ""
    if held:
        yield held
