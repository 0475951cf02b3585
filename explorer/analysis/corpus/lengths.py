"""The documents that are over a length, and where they are."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from explorer.analysis.corpus import measure
from explorer.analysis.documents import Corpus, File, bytes_read, reading
from explorer.analysis.documents.counting import count_each
from explorer.analysis.documents.reading import FIRST_CHARS, FileReader
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import shorten


@dataclass(frozen=True)
class LongDocument:
    source: File
    #: Which of the file's documents it is, from 0.
    index: int
    #: Such as "line 12" or "row 3". Empty for a whole file.
    place: str
    start: str
    tokens: int = 0

    @property
    def file(self) -> str:
        return self.source.name


@dataclass(frozen=True)
class LongDocuments:
    tokenizer: str
    max_length: int
    #: How many are over the length.
    count: int
    longest: Sequence[LongDocument]


def long_documents(
    tokenizer: Tokenizer,
    corpus: Corpus,
    max_length: int,
    *,
    most: int | None = None,
    add_special_tokens: bool = True,
    progress: Progress = no_progress,
) -> LongDocuments:
    """The documents that `Stats.over` counts, the longest first. `most` keeps only that many."""
    in_parts: list[LongDocument] = []

    def report(*_: object) -> None:
        progress("Finding long documents", *bytes_read(corpus))

    def short_documents() -> Iterator[tuple[LongDocument, str]]:
        reader, index = None, 0
        for document in corpus:
            report()
            index = index + 1 if corpus.reader is reader else 0
            reader = corpus.reader
            assert reader is not None
            place = f"{reader.record.unit} {reader.record.number:,}" if reader.record else ""
            start = document if isinstance(document, str) else next(document)
            found = LongDocument(reader.file, index, place, shorten(start, FIRST_CHARS))
            if isinstance(document, str) and len(document) <= reading.PART_CHARS:
                yield found, document
                continue
            whole = document if isinstance(document, str) else chain([start], document)
            (stats,) = measure([tokenizer], [whole], add_special_tokens=add_special_tokens, progress=report)
            if stats.tokens > max_length:
                in_parts.append(replace(found, tokens=stats.tokens))

    count = 0

    def over() -> Iterator[LongDocument]:
        nonlocal count
        for found, tokens in count_each(tokenizer, short_documents(), add_special_tokens=add_special_tokens):
            if tokens > max_length:
                count += 1
                yield replace(found, tokens=tokens)
        count += len(in_parts)
        yield from in_parts

    longest = heapq.nlargest(sys.maxsize if most is None else most, over(), key=lambda found: found.tokens)
    return LongDocuments(tokenizer.name, max_length, count, longest)


def document_at(file: File, index: int) -> str:
    """One of a file's documents, read again."""
    status = file.path.stat() if file.path.is_file() else None
    if status is None or (status.st_size, status.st_mtime_ns) != (file.size, file.modified_ns):
        raise ExplorerError(f"{file.name} has changed since it was measured. Read the files again.")
    documents = iter(FileReader(file))
    document = next(islice(documents, index, None))
    if isinstance(document, str):
        return document
    parts, size = [], 0
    for part in document:
        parts.append(part)
        size += len(part)
        limits.TEXT.check(size)
    return "".join(parts)
