"""A corpus: files and folders, read a document at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from explorer.analysis.documents import reading
from explorer.analysis.documents.listing import FORMATS, File, Paths, list_files, with_settings
from explorer.analysis.documents.reading import Document, FileReader, FileReading
from explorer.analysis.documents.streams import COMPRESSIONS
from explorer.core.errors import ExplorerError
from explorer.core.wording import first_few

__all__ = ["FORMATS", "Corpus", "Document", "File", "FileReading"]

SMALL_BYTES = 2_000_000


class Corpus:
    """The documents in text files, CSV, TSV, JSONL, JSON and Parquet, and in folders of them.

    `column` is the column or field to read. Of several, each file uses the first that it has. `format` overrides what
    the files' names suggest. `encoding`, a name that Python's codecs know, is for text that isn't Unicode already.
    Each of the three may be a dict that gives single files their own: `{"old.csv": "cp1252", "*.txt": "cp1251"}`.
    """

    def __init__(
        self,
        paths: Paths,
        *,
        column: str | Sequence[str] | Mapping[str, str] = (),
        format: str | Mapping[str, str] | None = None,
        encoding: str | Mapping[str, str] = "utf-8",
    ) -> None:
        files = list_files(paths)
        if not files:
            raise ExplorerError("There are no files to read. Give text files, CSV, JSONL, Parquet, or a folder.")
        self.files = with_settings(files, column=column, format=format, encoding=encoding)
        self.size = sum(file.size for file in self.files)
        #: How each file was read, so far.
        self.readings: list[FileReading] = []
        #: The reader of the file that the last document came from.
        self.reader: FileReader | None = None
        self._bytes_before = 0

    def __iter__(self) -> Iterator[Document]:
        self.readings, self._bytes_before = [], 0
        for file in self.files:
            self.reader = FileReader(file)
            self.readings.append(self.reader.reading)
            yield from self.reader
            self.reader = None
            self._bytes_before += file.size

    @property
    def bytes_read(self) -> int:
        return min(self._bytes_before + (self.reader.bytes_read if self.reader else 0), self.size)

    @property
    def fraction(self) -> float:
        """How much of the files has been read."""
        return self.bytes_read / max(self.size, 1)

    @property
    def is_small(self) -> bool:
        return is_quick_to_read(self.files)

    @property
    def notes(self) -> list[str]:
        """How the files were read, and what was left out, each a sentence."""
        return notes_on(self.readings)


def is_quick_to_read(files: Sequence[File]) -> bool:
    """A compressed file of any size may not be."""
    return sum(file.size for file in files) < SMALL_BYTES and not any(map(_is_compressed, files))


def _is_compressed(file: File) -> bool:
    return file.stated_format == "parquet" or file.path.suffix.lower() in COMPRESSIONS


def notes_on(readings: Sequence[FileReading]) -> list[str]:
    read, left_out = defaultdict(list), defaultdict(list)
    for each in readings:
        if each.format is None:
            left_out[each.how].append(each.file.name)
        elif each.encoding == "utf-8":
            read[each.how].append(each.file.name)
        else:
            read[f"{each.how}, in {each.encoding}"].append(each.file.name)
    notes = [f"Read {first_few(names, 3)} as {how}." for how, names in read.items()]
    if titled := [each.file.name for each in readings if each.title_rows]:
        notes.append(f"Left out the title above the header of {first_few(titled, 3)}.")
    if with_empty := [each.file.name for each in readings if each.empty_documents]:
        empty = sum(each.empty_documents for each in readings)
        notes.append(f"Left out empty documents: {empty:,}, in {first_few(with_empty, 3)}.")
    return notes + [f"Left out {first_few(names, 3)}: {what}." for what, names in left_out.items()]


def batches(documents: Iterable[Document]) -> Iterator[list[str] | Iterator[str]]:
    """Lists of short documents, and between them the parts of each long one."""
    batch: list[str] = []
    size, part_chars = 0, reading.PART_CHARS
    for document in [documents] if isinstance(documents, str) else documents:
        if not isinstance(document, str):
            if not isinstance(document, Iterator):
                raise ExplorerError(f"A document must be text, not {type(document).__name__}. Pass only strings.")
            yield document
        elif len(document) > part_chars:
            yield (document[start : start + part_chars] for start in range(0, len(document), part_chars))
        elif document:
            batch.append(document)
            # A document takes memory of its own, however short it is.
            size += len(document) + 100
            if size >= part_chars:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def parts(documents: Iterable[Document]) -> Iterator[list[str]]:
    """Like `batches`, where it doesn't matter that the parts of a long document belong together."""
    for batch in batches(documents):
        yield from [batch] if isinstance(batch, list) else ([part] for part in batch)


def bytes_read(documents: Iterable[Document]) -> tuple[int, int]:
    """A `Progress`'s `done` and `total`, which only a `Corpus` knows."""
    return (documents.bytes_read, documents.size) if isinstance(documents, Corpus) else (0, 0)
