"""What a corpus costs in each tokenizer, and what each one loses of it."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from explorer.analysis.corpus.decoding import TableDecoder
from explorer.analysis.corpus.stats import Stats
from explorer.analysis.documents import Corpus, Document, FileReading, batches, bytes_read
from explorer.core.progress import Progress, no_progress
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind, code_points

__all__ = ["Stats", "measure", "measure_files"]

#: How much of a long document's last part is encoded again with the next one.
OVERLAP_CHARS = 4096
#: By code point. The last entry stands for all later ones, of which none is a space.
IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])


def measure(
    tokenizers: Sequence[Tokenizer],
    documents: Iterable[Document],
    *,
    add_special_tokens: bool = True,
    progress: Progress = no_progress,
) -> list[Stats]:
    """Each tokenizer's totals, from one pass over a `Corpus` or any strings. Empty strings are not documents.

    `progress` is told how much of a `Corpus` has been read. An exception from it cancels the work.
    """
    meters = [_Meter(tokenizer, add_special_tokens=add_special_tokens) for tokenizer in tokenizers]
    # One batch is encoded, which frees the interpreter, while the one before is counted and the next is read.
    with ThreadPoolExecutor(1) as thread:
        waiting: list[tuple[_Meter, _Batch, Future[list[Ints]]]] = []
        for batch in _cut(documents):
            for meter in meters:
                progress("Measuring", *bytes_read(documents))
                waiting.append((meter, batch, thread.submit(meter.encode, batch.texts)))
                if len(waiting) > 1:
                    _Meter.add(*waiting.pop(0))
        for last in waiting:
            _Meter.add(*last)
    return [meter.total for meter in meters]


def measure_files(
    tokenizers: Sequence[Tokenizer], corpus: Corpus, *, progress: Progress
) -> tuple[list[Stats], list[FileReading]]:
    """The totals, and how the files were read, which would otherwise stay in the process that read them."""
    return measure(tokenizers, corpus, progress=progress), corpus.readings


def _cut(documents: Iterable[Document]) -> Iterator["_Batch"]:
    """Batches of short documents, and the parts of long ones, which are never whole in memory.

    Cutting a text changes the tokens at the cut. So each part is encoded after the end of the one before, and that
    end's own totals are subtracted: what the cuts did cancels out, as long as they are too far apart to interact.
    """
    for batch in batches(documents):
        if isinstance(batch, list):
            yield _Batch(batch, "documents")
            continue
        overlap = ""
        for part in batch:
            if overlap:
                yield _Batch([overlap], "overlap")
            yield _Batch([text := overlap + part], "part")
            overlap = text[-OVERLAP_CHARS:]
        yield _Batch([], "end")


class _Batch:
    """Texts, and what is the same about them for every tokenizer."""

    def __init__(self, texts: list[str], role: Literal["documents", "part", "overlap", "end"]) -> None:
        self.texts, self.role = texts, role
        try:
            self.data = list(map(str.encode, texts))
        except UnicodeEncodeError:
            self.data = list(map(utf8, texts))  # raises, with the cause in words
        self.bytes, self.characters = sum(map(len, self.data)), sum(map(len, texts))
        is_space = IS_SPACE.take(code_points(" ".join(["", *texts])), mode="clip")
        self.words = int(np.count_nonzero(is_space[:-1] > is_space[1:]))


class _Meter:
    def __init__(self, tokenizer: Tokenizer, *, add_special_tokens: bool) -> None:
        self.engine, vocabulary = tokenizer.engine, tokenizer.vocabulary
        self._inserted = len(tokenizer.frame.before + tokenizer.frame.after) if add_special_tokens else 0
        self.encode = partial(self.engine.encode_batch, split_special_tokens=tokenizer.splits_special_tokens())
        self._unknown_ids = np.flatnonzero(vocabulary.kind_codes == Kind.UNKNOWN.code)
        self._byte_ids = np.flatnonzero(vocabulary.kind_codes == Kind.BYTE.code)
        checksum = zlib.crc32(vocabulary.blob, zlib.crc32(vocabulary.edges.data))
        counts = np.zeros(len(vocabulary) if tokenizer.has_ids else 0, np.int64)
        self._nothing = Stats(
            tokenizer.name, checksum, tokenizer.vocab_size, counts, Counter(), Counter(), has_ids=tokenizer.has_ids
        )
        self._decoder = TableDecoder(self.engine) if tokenizer.has_ids else None
        #: The totals of the documents so far, and those of the long document that is being read.
        self.total = self._parts = self._nothing

    def add(self, batch: _Batch, encoded: Future[list[Ints]]) -> None:
        if batch.role == "documents":
            self.total += self._measure(batch, encoded.result())
        elif batch.role == "part":
            self._parts += self._measure(batch, encoded.result())
        elif batch.role == "overlap":
            self._parts -= replace(self._measure(batch, encoded.result()), changed_documents=0)
        else:
            parts, self._parts = self._parts, self._nothing
            changed = parts.changed_documents > 0 or any(parts.missing.values())
            self.total += replace(parts, lengths=Counter([parts.tokens]), changed_documents=int(changed))

    def _measure(self, batch: _Batch, encoded: list[Ints]) -> Stats:
        sizes = replace(
            self._nothing,
            lengths=Counter(len(ids) + self._inserted for ids in encoded),
            bytes=batch.bytes,
            characters=batch.characters,
            words=batch.words,
            inserted_tokens=self._inserted * len(encoded),
        )
        if self._decoder is None:
            return sizes
        counts = np.bincount(np.concatenate(encoded), minlength=len(self._nothing.counts))
        decoded = batch.data if self._decoder.gives_back(counts, batch.bytes) else self._decoder.decode(encoded)
        changed = [index for index, data in enumerate(batch.data) if decoded[index] != data]
        texts = [batch.texts[index] for index in changed]
        round_trips = [decoded[index].decode(errors="replace") for index in changed]
        if batch.role != "documents" and changed and texts[0].strip() == round_trips[0].strip():
            # Whitespace that is trimmed from the ends of a part may lie in the middle of its document.
            changed = []
        return replace(
            sizes,
            counts=counts,
            missing=_surplus("".join(texts), "".join(round_trips)),
            unknown_tokens=int(counts[self._unknown_ids].sum()),
            byte_tokens=int(counts[self._byte_ids].sum()),
            changed_documents=len(changed),
        )


def _surplus(text: str, other: str) -> Counter[str]:
    """How many more of each character a text has than another. Fewer is negative.

    >>> sorted(_surplus("Aaa", "aaa").items())
    [('A', 1), ('a', -1)]
    """
    codes = [code_points(text), code_points(other)]
    size = max(int(each.max(initial=0)) for each in codes) + 1
    surplus = np.bincount(codes[0], minlength=size) - np.bincount(codes[1], minlength=size)
    differing = np.flatnonzero(surplus)
    return Counter(dict(zip(map(chr, differing.tolist()), surplus[differing].tolist(), strict=True)))
