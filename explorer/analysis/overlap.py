"""Match two vocabularies by the bytes that their tokens stand for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from explorer.core.vocabulary import Ints, Kind, Vocabulary

UNMATCHED = -1


@dataclass(frozen=True)
class Overlap:
    """Each token has at most one partner, so `shared + len(only_a)` is the size of A."""

    #: For each id of one side, its partner's id, or UNMATCHED.
    a_to_b: Ints
    b_to_a: Ints
    only_a: Ints
    only_b: Ints

    @property
    def shared(self) -> int:
        return int(np.sum(self.a_to_b != UNMATCHED))

    @property
    def moved(self) -> Ints:
        """A's ids of the shared tokens that have another id in B."""
        return np.flatnonzero((self.a_to_b != UNMATCHED) & (self.a_to_b != np.arange(len(self.a_to_b))))


def overlap(a: Vocabulary, b: Vocabulary) -> Overlap:
    """Pair `Ġthe` with `▁the`. Of tokens with the same bytes, such as `ing` and `##ing`, like goes with like first."""
    a_to_b, b_to_a = np.full(len(a), UNMATCHED), np.full(len(b), UNMATCHED)
    a_keys, b_keys = _keys(a), _keys(b)

    def pair(a_ids: list[int], b_ids: list[int]) -> None:
        a_to_b[a_ids], b_to_a[b_ids] = b_ids, a_ids

    def left() -> tuple[Ints, Ints]:
        return np.flatnonzero(a.present & (a_to_b == UNMATCHED)), np.flatnonzero(b.present & (b_to_a == UNMATCHED))

    def pair_by(part: Callable[[tuple[bytes, int]], Hashable]) -> None:
        a_left, b_left = left()
        waiting = {part(b_keys[token_id]): token_id for token_id in b_left[::-1].tolist()}
        partners = np.array([waiting.pop(part(a_keys[token_id]), UNMATCHED) for token_id in a_left.tolist()], np.int64)
        pair(a_left[partners != UNMATCHED].tolist(), partners[partners != UNMATCHED].tolist())

    size = min(len(a), len(b))
    in_place = np.fromiter(map(tuple.__eq__, a_keys, b_keys), bool, size) & a.present[:size] & b.present[:size]
    pair(np.flatnonzero(in_place).tolist(), np.flatnonzero(in_place).tolist())
    pair_by(lambda key: key)
    pair_by(lambda key: key[0])
    return Overlap(a_to_b, b_to_a, *left())


def all_bytes(vocabulary: Vocabulary) -> list[bytes]:
    blob = vocabulary.blob
    return [blob[start:end] for start, end in pairwise(vocabulary.edges.tolist())]


def _keys(vocabulary: Vocabulary) -> list[tuple[bytes, int]]:
    """Each token's bytes, and a number that tells it from other spellings of them."""
    notation = vocabulary.notation
    variants = np.zeros(len(vocabulary), np.int64)
    if notation.byte_fallback:
        variants += vocabulary.kind_codes == Kind.BYTE.code
    if notation.continuing_prefix:
        variants += [2 * (text or "").startswith(notation.continuing_prefix) for text in vocabulary.spellings]
    if notation.word_suffix:
        variants += [4 * (text or "").endswith(notation.word_suffix) for text in vocabulary.spellings]
    return list(zip(all_bytes(vocabulary), variants.tolist(), strict=True))
