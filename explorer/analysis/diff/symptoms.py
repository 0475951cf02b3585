"""Run two tokenizers on many texts at once, and sort the texts by how the ids differ."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.diff.overlap import UNMATCHED, Overlap
from explorer.core.errors import ExplorerError, OverLimit
from explorer.core.progress import Progress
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


class TokenSums(NamedTuple):
    """Numbers that each token has, added up over each text's tokens."""

    refused: Ints
    unknown: Ints
    #: Tokens that the other side lacks.
    unshared: Ints
    #: Of the bytes of all tokens, and of the added ones alone. Another way to cut the same bytes gives the same sum.
    checksum: Ints
    added_checksum: Ints


class Side:
    """A or B, with each token's partner on the other side."""

    def __init__(self, label: str, tokenizer: Tokenizer, other: Tokenizer, partners: Ints) -> None:
        self.label, self.tokenizer = label, tokenizer
        self.splits_special_tokens = tokenizer.splits_special_tokens()
        vocabulary = tokenizer.vocabulary
        self.partners = np.append(partners, UNMATCHED)
        if vocabulary.unknown_id is not None and other.vocabulary.unknown_id is not None:
            self.partners[vocabulary.unknown_id] = other.vocabulary.unknown_id
        ids = np.append(np.arange(len(vocabulary)), REFUSED)
        is_unknown = ids == vocabulary.unknown_id
        is_added = np.isin(ids, list(vocabulary.added)) | np.isin(self.partners, list(other.vocabulary.added))
        byte_weights = np.random.default_rng(0).integers(1, 2**32, 256)
        checksums = np.append(vocabulary.sum_per_token(byte_weights[vocabulary.byte_array]), 0)
        added_checksums = np.where(is_added & ~is_unknown, checksums, 0)
        #: A row for each token, with the columns of `TokenSums`.
        self._numbers = np.stack([ids == REFUSED, is_unknown, self.partners < 0, checksums, added_checksums], 1)
        self._is_seen = np.zeros(len(ids), bool)

    @property
    def tokens_seen(self) -> int:
        """How many of its tokens have come up so far."""
        return int(self._is_seen[:REFUSED].sum())

    def encode(self, texts: Sequence[str]) -> list[Ints]:
        try:
            return self.tokenizer.engine.encode_batch(texts, split_special_tokens=self.splits_special_tokens)
        except OverLimit:
            raise
        except ExplorerError:
            return [self.encode([text])[0] for text in texts] if len(texts) > 1 else [np.array([REFUSED])]

    def run(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """All the texts' ids end to end, and where each text's start."""
        encoded = self.encode(texts)
        ids = np.concatenate(encoded)
        self._is_seen[ids] = True
        return ids, edges_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))

    def sums(self, ids: Ints, edges: Ints, texts: Ints) -> TokenSums:
        sizes = edges[texts + 1] - edges[texts]
        running = np.zeros((sizes.sum() + 1, len(TokenSums._fields)), np.int64)
        np.cumsum(self._numbers[ids[ranges(edges[texts], sizes)]], axis=0, out=running[1:])
        ends = edges_of(sizes)
        return TokenSums(*(running[ends[1:]] - running[ends[:-1]]).T)


class ProbeRunner:
    """Inserted tokens are left out, so that a missing BOS doesn't hide everything else."""

    def __init__(self, a: Tokenizer, b: Tokenizer, tokens: Overlap, progress: Progress, *, planned: int) -> None:
        """`planned` is how many probes there are. Texts beyond those are the shrinking of what they found."""
        self._progress, self._done, self._planned = progress, 0, planned
        self.a, self.b = Side("A", a, b, tokens.a_to_b), Side("B", b, a, tokens.b_to_a)

    def symptoms(self, texts: Sequence[str]) -> Ints:
        batches = [self._batch(texts[start : start + BATCH]) for start in range(0, len(texts), BATCH)]
        return np.concatenate([np.zeros(0, np.int64), *batches])

    def _batch(self, texts: Sequence[str]) -> Ints:
        if self._done < self._planned:
            self._progress("Trying probes", self._done, self._planned)
        else:
            self._progress("Shrinking the inputs that differ", 0, 0)
        self._done += len(texts)
        (a_ids, a_edges), (b_ids, b_edges) = self.a.run(texts), self.b.run(texts)

        # Only a text with as many tokens on both sides can have the same ids. Those are laid side by side.
        counts = np.diff(a_edges)
        same_count = np.flatnonzero(counts == np.diff(b_edges))
        sizes = counts[same_count]
        a_beside, b_beside = a_ids[ranges(a_edges[same_count], sizes)], b_ids[ranges(b_edges[same_count], sizes)]
        text_of_token = np.repeat(same_count, sizes)

        def same_as_b(ids: Ints) -> NDArray[np.bool_]:
            is_same = np.zeros(len(texts), bool)
            is_same[same_count] = True
            is_same[text_of_token[ids != b_beside]] = False
            return is_same

        symptoms = np.zeros(len(texts), np.int64)
        differing = np.flatnonzero(~same_as_b(a_beside))
        if len(differing):
            a, b = self.a.sums(a_ids, a_edges, differing), self.b.sums(b_ids, b_edges, differing)
            signs = {
                Symptom.REFUSAL: a.refused + b.refused > 0,
                Symptom.RENUMBERED: same_as_b(self.a.partners[a_beside])[differing],
                Symptom.ADDED: a.added_checksum != b.added_checksum,
                Symptom.UNKNOWN: a.unknown + b.unknown > 0,
                Symptom.OTHER_TEXT: a.checksum != b.checksum,
                Symptom.ONLY_IN_A: a.unshared > 0,
                Symptom.ONLY_IN_B: b.unshared > 0,
            }
            symptoms[differing] = np.select(list(signs.values()), list(signs), Symptom.OTHER_CUTS)
        return symptoms
