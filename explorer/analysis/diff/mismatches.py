"""Run two tokenizers on many texts at once, and sort the texts by how the ids differ."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.diff.overlap import UNMATCHED, Overlap
from explorer.core.errors import ExplorerError, OverLimit
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, edges_of, ranges

BATCH = 20_000
#: Stands for the ids of a text that a tokenizer refuses. As an index it is the spare last row of each table.
REFUSED = -1


class Symptom(IntEnum):
    """What the ids alone show. The first that applies is the one given."""

    SAME = 0
    REFUSAL = 1
    RENUMBERED = 2
    ADDED = 3
    UNKNOWN = 4
    OTHER_TEXT = 5
    ONLY_IN_A = 6
    ONLY_IN_B = 7
    OTHER_CUTS = 8


class Side:
    """A tokenizer, with a table of numbers that can be summed over a text's tokens."""

    def __init__(self, label: str, tokenizer: Tokenizer, other: Tokenizer, partners: Ints) -> None:
        self.label, self.tokenizer = label, tokenizer
        vocabulary = tokenizer.vocabulary
        self.partners = np.append(partners, UNMATCHED)
        if vocabulary.unknown_id is not None and other.vocabulary.unknown_id is not None:
            self.partners[vocabulary.unknown_id] = other.vocabulary.unknown_id
        ids = np.append(np.arange(len(vocabulary)), REFUSED)
        unknown = ids == vocabulary.unknown_id
        self.is_added = np.isin(ids, list(vocabulary.added)) | np.isin(self.partners, list(other.vocabulary.added))
        self.is_added &= ~unknown
        byte_weights = np.random.default_rng(0).integers(1, 2**32, 256)
        checksums = np.append(vocabulary.sum_per_token(byte_weights[vocabulary.byte_array]), 0)
        self.table = np.stack([ids == REFUSED, checksums * self.is_added, unknown, checksums, self.partners < 0], 1)
        #: Which tokens have come up so far.
        self.seen = np.zeros(len(ids), bool)

    def encode(self, texts: Sequence[str]) -> list[Ints]:
        try:
            return self.tokenizer.engine.encode_batch(texts)
        except OverLimit:
            raise
        except ExplorerError:
            return [self.encode([text])[0] for text in texts] if len(texts) > 1 else [np.array([REFUSED])]

    def run(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """All the texts' ids end to end, and where each text's start."""
        encoded = self.encode(texts)
        ids = np.concatenate(encoded)
        self.seen[ids] = True
        return ids, edges_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))

    def sums(self, ids: Ints, edges: Ints, which: Ints) -> Ints:
        """The table's columns, summed over each of these texts."""
        sizes = edges[which + 1] - edges[which]
        running = np.zeros((sizes.sum() + 1, self.table.shape[1]), np.int64)
        np.cumsum(self.table[ids[ranges(edges[which], sizes)]], axis=0, out=running[1:])
        ends = edges_of(sizes)
        return (running[ends[1:]] - running[ends[:-1]]).T


class Trials:
    """Inserted tokens are left out, so that a missing BOS doesn't hide everything else."""

    def __init__(self, a: Tokenizer, b: Tokenizer, tokens: Overlap, progress: Callable[[str], None]) -> None:
        self._progress, self._count = progress, 0
        self.a, self.b = Side("A", a, b, tokens.a_to_b), Side("B", b, a, tokens.b_to_a)

    def symptoms(self, texts: Sequence[str]) -> Ints:
        batches = [self._batch(texts[start : start + BATCH]) for start in range(0, len(texts), BATCH)]
        return np.concatenate([np.zeros(0, np.int64), *batches])

    def _batch(self, texts: Sequence[str]) -> Ints:
        self._progress(f"Tried {self._count:,} texts")
        self._count += len(texts)
        (a_ids, a_edges), (b_ids, b_edges) = self.a.run(texts), self.b.run(texts)
        sizes = np.diff(a_edges)
        level = np.flatnonzero(sizes == np.diff(b_edges))
        ours, theirs = a_ids[ranges(a_edges[level], sizes[level])], b_ids[ranges(b_edges[level], sizes[level])]
        owners = np.repeat(level, sizes[level])

        def equal(ids: Ints) -> NDArray[np.bool_]:
            result = np.zeros(len(texts), bool)
            result[level] = True
            result[owners[ids != theirs]] = False
            return result

        symptoms = np.zeros(len(texts), np.int64)
        which = np.flatnonzero(~equal(ours))
        if len(which):
            a_sums, b_sums = self.a.sums(a_ids, a_edges, which), self.b.sums(b_ids, b_edges, which)
            refused, _, unknown, _, _ = a_sums + b_sums > 0
            _, added, _, other_text, _ = a_sums != b_sums
            renumbered = equal(self.a.partners[ours])[which]
            unshared = a_sums[-1] > 0, b_sums[-1] > 0
            signs = [refused, renumbered, added, unknown, other_text, *unshared, np.ones(len(which), bool)]
            symptoms[which] = np.argmax(signs, axis=0) + 1
        return symptoms
