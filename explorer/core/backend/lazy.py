"""Answer the first short texts of a byte-level BPE without compiling its whole vocabulary.

Merging only ever makes a token that occurs in the text. So a model with just those tokens, and their merges in the same
order, gives the same ids, and compiles in a hundredth of the time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.driver import compile_spec, driver
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.cached import cached_property
from explorer.core.vocabulary import BYTE_ALPHABET, Bytes, Ints, Notation, Vocabulary, edges_of, ranges, spell_each

#: Small models are made until they have cost about half as much as the whole one, counted in characters of text.
BUDGET_CHARS = 30_000
#: What making one costs, however short its text, and what finding one token by its spelling costs.
CHARS_PER_MODEL, CHARS_PER_LOOKUP = 3_000, 100


@dataclass(frozen=True)
class MergeTable:
    """A byte-level model as arrays, which load at once where its JSON must be parsed."""

    #: By id: how many bytes its token has, or 0 for an id without one.
    sizes: NDArray[np.int32]
    #: A row for each merge, in order: the ids of its left token, its right token and its result.
    merges: NDArray[np.int32]
    #: The tokens' bytes, end to end.
    data: Bytes

    @classmethod
    def of(cls, ids: Mapping[str, int], pairs: Sequence[Sequence[str]]) -> Self:
        spellings = [""] * (max(ids.values()) + 1)
        for spelling, token_id in ids.items():
            spellings[token_id] = spelling
        vocabulary = Vocabulary(spellings, Notation(byte_level=True), added={}, unknown_id=None)
        merges = [(ids[left], ids[right], ids[left + right]) for left, right in pairs]
        return cls(vocabulary.sizes.astype(np.int32), np.array(merges, np.int32).reshape(-1, 3), vocabulary.byte_array)

    def to_bytes(self) -> bytes:
        lengths = np.array([len(self.sizes), len(self.merges)], np.int32)
        return b"".join(array.tobytes() for array in (lengths, self.sizes, self.merges, self.data))

    @classmethod
    def from_bytes(cls, raw: bytes) -> Self:
        tokens, merges = np.frombuffer(raw, np.int32, 2).tolist()
        numbers = np.frombuffer(raw, np.int32, 2 + tokens + 3 * merges)
        data = np.frombuffer(raw, np.uint8, offset=numbers.nbytes)
        return cls(numbers[2 : 2 + tokens], numbers[2 + tokens :].reshape(-1, 3), data)

    @cached_property
    def _starts(self) -> Ints:
        return edges_of(self.sizes)[:-1]

    def spellings(self, ids: Ints) -> list[str]:
        sizes = self.sizes[ids].astype(np.int64)
        return spell_each(self.data[ranges(self._starts[ids], sizes)], sizes)

    def has(self, ids: Ints) -> NDArray[np.bool_]:
        return (ids < len(self.sizes)) & (self.sizes.take(ids, mode="clip") > 0)

    def id_of(self, spelling: str) -> int | None:
        ids = np.flatnonzero(self.sizes == len(spelling))
        for place, letter in enumerate(spelling):
            ids = ids[self.data[self._starts[ids] + place] == BYTE_ALPHABET.find(letter)]
        return int(ids[0]) if spelling and len(ids) else None

    def possible_in(self, text: bytes) -> Ints:
        """The ids of the single bytes, and of the tokens whose every run of up to three bytes is in the text.

        That includes each token that occurs in it, and both halves of each token that is included.
        """
        in_text = np.frombuffer(text, np.uint8)
        ids = np.flatnonzero(self.sizes)
        for length in (2, 3):
            is_in_text = np.zeros(256**length, bool)
            is_in_text[_runs(in_text, np.arange(len(text) - length + 1), length)] = True
            # The first run rules out most tokens, and is much quicker to check than all of them.
            for most_runs in (1, len(self.data)):
                counts = np.clip(self.sizes[ids].astype(np.int64) - length + 1, 0, most_runs)
                is_missing = ~is_in_text[_runs(self.data, ranges(self._starts[ids], counts), length)]
                ids = ids[np.diff(edges_of(is_missing)[edges_of(counts)]) == 0]
        return ids

    def model_of(self, ids: Ints, like: Model) -> Model:
        """With only these tokens, numbered from 0."""
        spellings = self.spellings(ids)
        numbers = np.full(len(self.sizes), -1)
        numbers[ids] = np.arange(len(ids))
        pairs = numbers[self.merges[numbers[self.merges[:, 2]] >= 0, :2]].tolist()
        merges = [(spellings[left], spellings[right]) for left, right in pairs]
        return Model.of(vocab={token: n for n, token in enumerate(spellings)}, merges=merges, **like.settings)


def _runs(data: Bytes, starts: Ints, length: int) -> NDArray[np.int32]:
    """The `length` bytes at each start, as one number."""
    numbers = np.zeros(len(starts), np.int32)
    for shift in range(length):
        numbers = numbers << 8 | data[starts + shift]
    return numbers


class LazyPipeline(CompiledPipeline):
    def __init__(self, spec: Spec, table: MergeTable, added_ids: dict[str, int]) -> None:
        self._spec, self._table, self.added_ids = spec, table, added_ids
        self.size = int(np.count_nonzero(table.sizes))
        self._budget = BUDGET_CHARS

    @cached_property
    def whole(self) -> CompiledPipeline:
        return compile_spec(self._spec)

    def _spend(self, chars: int) -> bool:
        """Whether work of this cost is still better done without the whole model."""
        self._budget -= chars
        return "whole" not in vars(self) and self._budget >= 0

    def encode(self, text: str, split_special_tokens: bool = False) -> Ints:
        if self._spend(CHARS_PER_MODEL + len(text)):
            return self._encode_short([text], split_special_tokens)[0]
        return self.whole.encode(text, split_special_tokens)

    def encode_batch(self, texts: Sequence[str], split_special_tokens: bool = False) -> list[Ints]:
        if self._spend(CHARS_PER_MODEL + sum(map(len, texts))):
            return self._encode_short(texts, split_special_tokens)
        return self.whole.encode_batch(texts, split_special_tokens)

    def _encode_short(self, texts: Sequence[str], split_special_tokens: bool) -> list[Ints]:
        joined = "".join(texts)
        # The library then refuses half of a surrogate pair, in its own words.
        ids = self._table.possible_in(joined.encode(errors="surrogatepass"))
        added = tuple(token for token in self._spec.added_tokens if token.content in joined)
        small = compile_spec(replace(self._spec, model=self._table.model_of(ids, self._spec.model), added_tokens=added))
        return [ids[numbers] for numbers in small.encode_batch(texts, split_special_tokens)]

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        return self.whole.encode_words(words)

    def decode(self, ids: list[int]) -> str:
        return self.whole.decode(ids)

    def token_id(self, spelling: str) -> int | None:
        return self._table.id_of(spelling) if self._spend(CHARS_PER_LOOKUP) else self.whole.token_id(spelling)

    def spelling(self, token_id: int) -> str | None:
        return next(iter(self.spellings(np.array([token_id]))), None)

    def spellings(self, ids: Ints) -> list[str]:
        return self._table.spellings(ids[self._table.has(ids)])

    def highest_id(self) -> int:
        return len(self._table.sizes) - 1

    @staticmethod
    def use_one_thread() -> None:
        driver().use_one_thread()


class LazyEngine(PipelineEngine):
    """For a pipeline with no normalizer, whose model is `table` and lists the added tokens, which are ASCII."""

    def __init__(self, spec: Spec, table: MergeTable, added_ids: dict[str, int]) -> None:
        self._table, self._added_ids = table, added_ids
        super().__init__(spec)

    @cached_property
    def _compiled(self) -> LazyPipeline:
        return LazyPipeline(self._spec, self._table, self._added_ids)

    def _spellings(self) -> list[str | None]:
        return [spelling or None for spelling in self._table.spellings(np.arange(len(self._table.sizes)))]

    def prepare(self) -> None:
        _ = self._compiled.whole
