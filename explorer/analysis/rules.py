"""Compare two models' merges or scores."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.analysis.overlap import UNMATCHED, Overlap
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints

SUSPECTS = 60
RIVALS = 100
SCORE_TOLERANCE = 1e-5  # Files hold scores as 32-bit floats, 64-bit floats or decimals.


class Model:
    """A tokenizer's model, as ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.vocabulary = tokenizer.vocabulary
        #: The model's flags, under their names in tokenizer.json.
        self.settings: dict[str, Any] = json.loads(tokenizer.engine.spec().model.__getstate__())
        self.ignores_merges = bool(self.settings.get("ignore_merges"))
        vocab, merges = self.settings.pop("vocab", {}), self.settings.pop("merges", [])
        #: One row a merge, first applied first: the two ids that it joins.
        self.merges: Ints = np.array([vocab[part] for merge in merges for part in merge], np.int64).reshape(-1, 2)
        self.scores = np.array([score for _, score in vocab] if isinstance(vocab, list) else [])

    def bytes_of(self, ids: Ints) -> bytes:
        return b"".join(map(self.vocabulary.bytes_of, ids.tolist()))


@dataclass(frozen=True)
class Rules:
    """How two models differ on the tokens that they share."""

    #: The merges that one side lacks, as rows of the other's ids.
    only_a: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    only_b: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    #: How many times B's order of the shared merges goes against A's.
    reordered: int = 0
    #: "A" or "B", if only that side takes a word from its vocabulary without merging.
    looks_up_words: str = ""
    #: A's ids of the tokens that B scores differently.
    rescored: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    #: Pieces of text that these differences could change: single tokens, and merges that compete for a token.
    suspects: list[bytes] = field(default_factory=list)
    contests: list[bytes] = field(default_factory=list)


def compare_rules(a: Model, b: Model, tokens: Overlap) -> Rules:
    if len(a.scores) and len(b.scores):
        partners = tokens.a_to_b[: len(a.scores)]
        shared = np.flatnonzero((partners != UNMATCHED) & (partners < len(b.scores)))
        rescored = shared[~np.isclose(a.scores[shared], b.scores[partners[shared]], SCORE_TOLERANCE)]
        rescored = rescored[np.isin(rescored, list(a.vocabulary.added), invert=True)]
        return Rules(rescored=rescored, suspects=list(map(a.vocabulary.bytes_of, rescored[:SUSPECTS].tolist())))
    if not (len(a.merges) and len(b.merges)):
        return Rules()
    in_b, in_a = tokens.a_to_b[a.merges], tokens.b_to_a[b.merges]
    weights = np.array([len(b.vocabulary) + 1, 1])
    _, a_ranks, b_ranks = np.intersect1d((in_b + 1) @ weights, (b.merges + 1) @ weights, return_indices=True)
    only_a, only_b = (
        model.merges[np.all(translated != UNMATCHED, axis=1) & np.isin(np.arange(len(translated)), ranks, invert=True)]
        for model, translated, ranks in ((a, in_b, a_ranks), (b, in_a, b_ranks))
    )
    order = np.argsort(a_ranks)
    falls = np.flatnonzero(np.diff(b_ranks[order]) < 0)
    moved = a.merges[a_ranks[order][np.union1d(falls, falls + 1)]]
    doubtful = [(model, merge) for model, rows in ((a, only_a), (b, only_b), (a, moved)) for merge in rows[:SUSPECTS]]
    return Rules(
        only_a,
        only_b,
        len(falls),
        {(True, False): "A", (False, True): "B"}.get((a.ignores_merges, b.ignores_merges), ""),
        suspects=[model.bytes_of(merge) for model, merge in doubtful],
        contests=[text for model, merge in doubtful for text in _contests(model, merge)],
    )


def _contests(model: Model, merge: Ints) -> list[bytes]:
    """For a merge of x and y: each wxy where w and x merge too, and each xyz where y and z do."""
    left, right = model.merges.T
    joined, bytes_of = model.bytes_of(merge), model.vocabulary.bytes_of
    before, after = left[right == merge[0]][:RIVALS], right[left == merge[1]][:RIVALS]
    return [bytes_of(w) + joined for w in before.tolist()] + [joined + bytes_of(z) for z in after.tolist()]
