"""Match two vocabularies by the bytes that their tokens stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import eq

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
    """Pair `Ġthe` with `▁the`. Of tokens with the same bytes, such as `A` and `<0x41>`, like goes with like first."""
    a_to_b, b_to_a = np.full(len(a), UNMATCHED), np.full(len(b), UNMATCHED)

    def unpaired() -> tuple[Ints, Ints]:
        return np.flatnonzero(a.present & (a_to_b == UNMATCHED)), np.flatnonzero(b.present & (b_to_a == UNMATCHED))

    def pair(a_keys: Sequence[bytes], b_keys: Sequence[bytes]) -> None:
        a_left, b_left = unpaired()
        waiting = {b_keys[token_id]: token_id for token_id in b_left[::-1].tolist()}
        partners = np.array([waiting.pop(a_keys[token_id], UNMATCHED) for token_id in a_left.tolist()], np.int64)
        a_to_b[a_left] = partners
        b_to_a[partners[partners != UNMATCHED]] = a_left[partners != UNMATCHED]

    a_bytes, b_bytes = all_bytes(a), all_bytes(b)
    a_keys, b_keys = _keys(a, a_bytes), _keys(b, b_bytes)
    # A vocabulary may hold one token twice, so those that kept their id go first.
    size = min(len(a), len(b))
    kept = np.flatnonzero(np.fromiter(map(eq, a_keys, b_keys), bool, size) & a.present[:size] & b.present[:size])
    a_to_b[kept] = b_to_a[kept] = kept
    pair(a_keys, b_keys)
    # Where both sides mark it, the start of a word and its continuation are different tokens.
    if not (a.notation.continuing_prefix and b.notation.continuing_prefix):
        pair(a_bytes, b_bytes)
    return Overlap(a_to_b, b_to_a, *unpaired())


def all_bytes(vocabulary: Vocabulary) -> list[bytes]:
    blob = vocabulary.blob
    return [blob[start:end] for start, end in pairwise(vocabulary.edges.tolist())]


def _keys(vocabulary: Vocabulary, raw: list[bytes]) -> list[bytes]:
    """Each token's bytes, marked to tell it from other spellings of them.

    A token that can only start a word gets a space: WordPiece's `the` and `##ing` are `▁the` and `ing` in a GGUF.
    """
    notation, keys = vocabulary.notation, list(raw)
    if notation.marks_words:
        for token_id, spelling in enumerate(vocabulary.spellings):
            if spelling and token_id not in vocabulary.added:
                starts = keys[token_id] == spelling.encode() or not spelling.startswith(notation.continuing_prefix)
                is_continued = notation.continuing_suffix and spelling.endswith(notation.continuing_suffix)
                ends = spelling.endswith(notation.word_suffix) and not is_continued
                if notation.continuing_prefix and starts:
                    keys[token_id] = b" " + keys[token_id]
                if (notation.word_suffix or notation.continuing_suffix) and ends:
                    keys[token_id] += b" "
    if notation.byte_fallback:
        for token_id in np.flatnonzero(vocabulary.kind_codes == Kind.BYTE.code).tolist():
            keys[token_id] += b"\xff"  # never part of UTF-8
    return keys
