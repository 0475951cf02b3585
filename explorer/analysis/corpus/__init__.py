"""What a corpus costs in each tokenizer, and what each one loses of it."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from explorer.analysis.corpus.decoding import TableDecoder
from explorer.analysis.documents import Corpus, Document, batches, bytes_read
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind, code_points

#: A tokenizer that loses more than this share of the characters is ranked after those that don't.
LOSSY = 0.001
#: How much of a long document's last part is encoded again with the next one.
OVERLAP_CHARS = 4096
IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])


@dataclass(frozen=True, eq=False)
class Stats:
    """One tokenizer's totals. They pickle, and `a + b` or `sum(many)` equals measuring all the documents at once."""

    name: str
    #: Tells vocabularies apart, so that their ids are never added up.
    checksum: int
    vocab_size: int
    #: How often each id occurs in the text.
    counts: Ints
    #: How many documents have each length in tokens.
    lengths: Counter[int]
    #: For each character, how many more of it the text has than its round trip does.
    missing: Counter[str]
    bytes: int = 0
    characters: int = 0
    #: Runs of characters between whitespace.
    words: int = 0
    #: BOS, EOS and the like, which are in `tokens` and `lengths` and not in `counts`.
    inserted_tokens: int = 0
    unknown_tokens: int = 0
    #: Tokens that stand for raw bytes, where the vocabulary has none for a whole character.
    byte_tokens: int = 0
    #: Documents that decoding doesn't give back exactly.
    changed_documents: int = 0

    def __repr__(self) -> str:
        return f"Stats({self.name!r}, {self.documents:,} documents, {self.tokens:,} tokens)"

    def __add__(self, other: "Stats") -> "Stats":
        if self.checksum != other.checksum:
            raise ExplorerError(f"{self.name} and {other.name} have different vocabularies. Add up each one's own.")
        return self._combined(other, 1)

    def __radd__(self, other: int) -> "Stats":
        """The 0 that `sum` starts from."""
        return self if other == 0 else NotImplemented

    def _combined(self, other: "Stats", sign: int) -> "Stats":
        totals: dict[str, Any] = {}
        for name in (field.name for field in fields(self)[3:]):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, Counter):
                # Counter's own + would drop negative counts.
                totals[name] = mine.copy()
                (totals[name].update if sign > 0 else totals[name].subtract)(theirs)
            else:
                totals[name] = mine + theirs if sign > 0 else mine - theirs
        return replace(self, **totals)

    @property
    def documents(self) -> int:
        return self.lengths.total()

    @cached_property
    def tokens(self) -> int:
        return int(self.counts.sum()) + self.inserted_tokens

    @property
    def bytes_per_token(self) -> float:
        return share(self.bytes, self.tokens)

    @property
    def tokens_per_word(self) -> float:
        return share(self.tokens, self.words)

    @property
    def vocabulary_used(self) -> float:
        return share(int((self.counts > 0).sum()), self.vocab_size)

    @cached_property
    def lost(self) -> Counter[str]:
        """The characters that a round trip loses. An accent that is only composed or decomposed is not lost."""
        parts: Counter[str] = Counter()
        spelled = {char: unicodedata.normalize("NFD", char) for char in self.missing}
        for char, count in self.missing.items():
            for part in spelled[char]:
                parts[part] += count
        return +Counter({char: min(n, max(parts[part] for part in spelled[char])) for char, n in self.missing.items()})

    @property
    def lost_share(self) -> float:
        return share(self.lost.total(), self.characters)

    @property
    def lossy(self) -> bool:
        return self.lost_share > LOSSY

    def over(self, max_length: int) -> int:
        """How many documents have more tokens than this."""
        return sum(count for length, count in self.lengths.items() if length > max_length)

    def percentile(self, percent: int) -> int:
        """The shortest length that this percentage of the documents fit in."""
        lengths = sorted(self.lengths)
        within = np.cumsum([self.lengths[length] for length in lengths])
        return lengths[np.searchsorted(within * 100, self.documents * percent)] if lengths else 0

    def most_frequent(self, count: int) -> list[tuple[int, int]]:
        """Ids, each with how often it occurs."""
        used = np.flatnonzero(self.counts > 0)
        ids = used[np.argsort(-self.counts[used], kind="stable")[:count]]
        return list(zip(ids.tolist(), self.counts[ids].tolist(), strict=True))


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def standing(stats: Stats) -> tuple[float, int]:
    """Sorts the best first: by tokens among those that keep the text, then the others by how much they lose."""
    return stats.lost_share if stats.lossy else 0, stats.tokens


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
                waiting.append((meter, batch, thread.submit(meter.engine.encode_batch, batch.texts)))
                if len(waiting) > 1:
                    _Meter.add(*waiting.pop(0))
        for last in waiting:
            _Meter.add(*last)
    return [meter.total for meter in meters]


def survey(tokenizers: Sequence[Tokenizer], corpus: Corpus, *, progress: Progress) -> tuple[list[Stats], list[str]]:
    """The totals together with the corpus's notes, which are otherwise left in the process that read it."""
    return measure(tokenizers, corpus, progress=progress), corpus.notes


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
        self._unknown, self._bytes = (
            np.flatnonzero(vocabulary.kind_codes == kind.code) for kind in (Kind.UNKNOWN, Kind.BYTE)
        )
        checksum = zlib.crc32(vocabulary.blob, zlib.crc32(vocabulary.edges.data))
        counts = np.zeros(len(vocabulary), np.int64)
        self._nothing = Stats(tokenizer.name, checksum, tokenizer.vocab_size, counts, Counter(), Counter())
        self._decoder = TableDecoder(self.engine)
        #: The totals of the documents so far, and those of the long document that is being read.
        self.total = self._parts = self._nothing

    def add(self, batch: _Batch, encoded: Future[list[Ints]]) -> None:
        if batch.role == "documents":
            self.total += self._measure(batch, encoded.result())
        elif batch.role == "part":
            self._parts += self._measure(batch, encoded.result())
        elif batch.role == "overlap":
            self._parts = self._parts._combined(
                replace(self._measure(batch, encoded.result()), changed_documents=0), -1
            )
        else:
            parts, self._parts = self._parts, self._nothing
            changed = parts.changed_documents > 0 or any(parts.missing.values())
            self.total += replace(parts, lengths=Counter([parts.tokens]), changed_documents=int(changed))

    def _measure(self, batch: _Batch, encoded: list[Ints]) -> Stats:
        ids, sizes = np.concatenate(encoded), np.fromiter(map(len, encoded), np.int64, len(encoded))
        counts = np.bincount(ids, minlength=len(self._nothing.counts))
        decoded = batch.data if self._decoder.gives_back(counts, batch.bytes) else self._decoder.decode(encoded)
        trips = [
            (text, back.decode(errors="replace"))
            for text, data, back in zip(batch.texts, batch.data, decoded, strict=True)
            if back != data
        ]
        return replace(
            self._nothing,
            counts=counts,
            lengths=Counter((sizes + self._inserted).tolist()),
            missing=_surplus("".join(text for text, _ in trips), "".join(back for _, back in trips)),
            bytes=batch.bytes,
            characters=batch.characters,
            words=batch.words,
            inserted_tokens=self._inserted * len(sizes),
            unknown_tokens=int(counts[self._unknown].sum()),
            byte_tokens=int(counts[self._bytes].sum()),
            # Whitespace that is trimmed from the ends of a part may lie in the middle of its document.
            changed_documents=sum(batch.role == "documents" or text.strip() != back.strip() for text, back in trips),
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
