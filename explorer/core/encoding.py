"""The result of `Tokenizer.encode`. Only the ids are computed up front."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.engine import Stream
from explorer.core.offsets.alignment import Spans
from explorer.core.offsets.arrays import Pairs
from explorer.core.offsets.tiling import tile
from explorer.core.vocabulary import KINDS, Bytes, Ints, Kind
from explorer.core.wording import counted

if TYPE_CHECKING:
    from explorer.core.tokenizer import Tokenizer


class Source:
    """One text, or one list of words, with all of its tokens."""

    def __init__(
        self, tokenizer: "Tokenizer", text: str | Sequence[str], *, split_special_tokens: bool, ids: Ints | None = None
    ) -> None:
        """`ids` are for a text that was encoded in pieces, as a chat encoding with no template does."""
        self.text = text
        self._tokenizer = tokenizer
        self._split = split_special_tokens
        if isinstance(text, str):
            ids = tokenizer.engine.encode(text, split_special_tokens=split_special_tokens) if ids is None else ids
            self._pieces = [(text, ids)]
        else:
            encoded = tokenizer.engine.encode_batch(text, split_special_tokens=split_special_tokens)
            self._pieces = list(zip(text, encoded, strict=True)) or [("", np.zeros(0, np.int64))]
        self.ids: Ints = _join([ids for _, ids in self._pieces])

    @cached_property
    def spans(self) -> Spans:
        each = [self._tokenizer.aligner.align(*piece, split_special_tokens=self._split) for piece in self._pieces]
        if len(each) == 1:
            return each[0]
        return Spans(*(_join([getattr(spans, name) for spans in each]) for name in Spans.__dataclass_fields__))

    @cached_property
    def word_numbers(self) -> Ints:
        if not isinstance(self.text, str):
            return np.repeat(np.arange(len(self._pieces)), [len(ids) for _, ids in self._pieces])
        stream, edges = self.tiling
        return np.maximum(np.searchsorted(stream.word_starts, edges[:-1], "right") - 1, 0)

    @cached_property
    def tiling(self) -> tuple[Stream, Ints]:
        """A lone text as the model receives it, and each token's edges in that."""
        engine = self._tokenizer.engine
        stream = engine.stream(self._pieces[0][0], split_special_tokens=self._split)
        return stream, tile(engine, self.ids, stream)

    def word(self, number: int) -> "Source":
        """One of a list of words, as a lone text."""
        return Source(self._tokenizer, self._pieces[number][0], split_special_tokens=self._split)

    def bytes_of(self, start: int, end: int) -> list[bytes]:
        """The bytes of the text that tokens `start:end` each span."""
        spans = self.spans.byte_offsets[start:end].tolist()
        pieces = [0] * len(spans) if isinstance(self.text, str) else self.word_numbers[start:end].tolist()
        return [self.data[piece][first:last] for piece, (first, last) in zip(pieces, spans, strict=True)]

    @cached_property
    def data(self) -> list[bytes]:
        """The text, or each word, in UTF-8."""
        return [text.encode() for text, _ in self._pieces]


@dataclass(frozen=True)
class Run:
    """A stretch of an encoding: tokens `start:start + len(ids)` of a source, or inserted ones."""

    ids: Ints
    type_id: int = 0
    source: Source | None = None
    start: int = 0
    sequence: int = -1
    is_padding: bool = False

    @property
    def window(self) -> slice:
        return slice(self.start, self.start + len(self.ids))


class Encoding:
    """Per-token arrays, all of one length. Offsets refer to the text, or the word, that a token came from."""

    def __init__(
        self, tokenizer: "Tokenizer", runs: Sequence[Run], overflow: Callable[[], list["Encoding"]] = list
    ) -> None:
        self.tokenizer = tokenizer
        self.runs = [run for run in runs if len(run.ids) or run.source]
        #: Each token's row in the vocabulary: its id, where the tokenizer has ids.
        self.entries: Ints = _join([run.ids for run in self.runs])
        self._overflow = overflow

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        if not self.tokenizer.has_ids:
            return f"Encoding({len(self):,} tokens)"
        return f"Encoding({len(self):,} tokens, ids={np.array2string(self.ids, separator=', ', threshold=20)})"

    def _repr_html_(self) -> str:
        from explorer.core.notebook import tokens_html

        return tokens_html(self, f"{self.tokenizer.name}: {counted(len(self), 'token')}")

    @property
    def ids(self) -> Ints:
        self.tokenizer.require_ids("give ids")
        return self.entries

    @cached_property
    def tokens(self) -> list[str]:
        """As the vocabulary spells them."""
        spellings = self.tokenizer.vocabulary.spellings
        return [spellings[entry] or "" for entry in self.entries.tolist()]

    @cached_property
    def offsets(self) -> Ints:
        """(start, end) in code points. Tokens that share a character each span all of it."""
        return self._spans(lambda spans: spans.offsets)

    @cached_property
    def byte_offsets(self) -> Ints:
        """(start, end) in UTF-8 bytes."""
        return self._spans(lambda spans: spans.byte_offsets)

    @cached_property
    def kind_codes(self) -> Bytes:
        return self._per_token(lambda source: source.spans.kind_codes, np.uint8(Kind.INSERTED.code))

    @cached_property
    def kinds(self) -> NDArray[np.object_]:
        """A `Kind` for each token. They equal their names: `enc.kinds == "byte"` is a mask."""
        return np.array(KINDS, object)[self.kind_codes]

    @cached_property
    def special_tokens_mask(self) -> Ints:
        """1 for a token that the tokenizer inserted, padding included. A typed special token is 0."""
        return self._per_run(lambda run: run.source is None)

    @cached_property
    def type_ids(self) -> Ints:
        return self._per_run(lambda run: run.type_id)

    @cached_property
    def attention_mask(self) -> Ints:
        return self._per_run(lambda run: not run.is_padding)

    @cached_property
    def sequence_numbers(self) -> Ints:
        """0 for a token of the text, 1 for one of its pair, -1 for an inserted one."""
        return self._per_run(lambda run: run.sequence)

    @cached_property
    def word_numbers(self) -> Ints:
        """The word that each token belongs to, and -1 for an inserted one."""
        return self._per_token(lambda source: source.word_numbers, np.int64(-1))

    @property
    def sequence_ids(self) -> list[int | None]:
        return _with_none(self.sequence_numbers)

    @property
    def word_ids(self) -> list[int | None]:
        return _with_none(self.word_numbers)

    @cached_property
    def overflowing(self) -> list["Encoding"]:
        """The further windows over what truncation cut."""
        return self._overflow()

    def _per_run(self, value: Callable[[Run], int]) -> Ints:
        return np.repeat(np.array([value(run) for run in self.runs], np.int64), [len(run.ids) for run in self.runs])

    def _per_token(self, values: Callable[[Source], NDArray[Any]], inserted: np.generic) -> NDArray[Any]:
        return _join(
            [values(run.source)[run.window] if run.source else np.full(len(run.ids), inserted) for run in self.runs]
        )

    def _spans(self, values: Callable[[Spans], Pairs]) -> Ints:
        parts, position = [], 0
        for run in self.runs:
            parts.append(values(run.source.spans)[run.window].T if run.source else np.full((2, len(run.ids)), position))
            position = parts[-1][1, -1] if len(run.ids) else position
        if len(parts) == 1 and parts[0].dtype == np.int64:
            return parts[0].T
        return np.concatenate(parts, axis=1, dtype=np.int64).T


def _join(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _with_none(numbers: Ints) -> list[int | None]:
    return [None if number < 0 else number for number in numbers.tolist()]
