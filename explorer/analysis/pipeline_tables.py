"""A pipeline's settings, merges and scores, read once an engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from explorer.core.engine import Engine
from explorer.core.text import visible
from explorer.core.vocabulary import Ints, Vocabulary

T = TypeVar("T")


def per_engine(build: Callable[[Engine], T]) -> Callable[[Engine], T]:
    """Keep a result for as long as its engine lives. The result must not refer to the engine."""
    results: WeakKeyDictionary[Engine, T] = WeakKeyDictionary()

    @wraps(build)
    def cached(engine: Engine) -> T:
        if engine not in results:
            results[engine] = build(engine)
        return results[engine]

    return cached


@dataclass(frozen=True)
class Merge:
    rank: int
    left: int
    right: int
    merged: int


@dataclass(frozen=True)
class ModelTable:
    #: The steps of the "normalizer", "pre-tokenizer" and "decoder".
    stages: dict[str, list[dict[str, Any]]]
    #: The model's JSON, without its vocabulary and merges.
    settings: dict[str, Any]
    #: Unigram's log probabilities, by id.
    scores: NDArray[np.float64]
    #: BPE's merges by rank, each as the ids of its left part, its right part and its result.
    merges: NDArray[np.int32]
    #: Each merge's two parts as one number, sorted, and the rank of each.
    pairs: Ints
    ranks: NDArray[np.int32]
    #: Added tokens that the model's own vocabulary lacks.
    outside: frozenset[int]

    def merge_of(self, left: int, right: int) -> Merge | None:
        pair = left << 32 | right
        # Of a pair that is listed twice, the later rank counts.
        index = int(self.pairs.searchsorted(pair, "right")) - 1
        return self._at(self.ranks[index]) if index >= 0 and self.pairs[index] == pair else None

    def merges_into(self, token_id: int) -> list[Merge]:
        return [self._at(rank) for rank in np.flatnonzero(self.merges[:, 2] == token_id)]

    def _at(self, rank: np.integer) -> Merge:
        return Merge(int(rank), *self.merges[rank].tolist())


@per_engine
def model_table(engine: Engine) -> ModelTable:
    # Some formats work their merges out for each `spec()`, which takes seconds.
    spec = engine.spec()
    stages = {
        "normalizer": list(spec.normalizer),
        "pre-tokenizer": [{key: step[key] for key in step if not callable(step[key])} for step in spec.word_steps],
        "decoder": list(spec.decoder),
    }
    has_model = engine.algorithm in ("BPE", "Unigram", "WordPiece")
    settings = {**spec.model.settings, "byte_level": spec.is_byte_level} if has_model else {}
    tables = spec.model.tables() if has_model else {}
    vocab, listed = tables.get("vocab", {}), tables.get("merges", [])
    skip = len(settings.get("continuing_subword_prefix") or "")
    ids = (vocab.get(token, -1) for left, right in listed for token in (left, right, left + right[skip:]))
    merges = np.fromiter(ids, np.int32, 3 * len(listed)).reshape(-1, 3)
    pairs = merges[:, 0].astype(np.int64) << 32 | merges[:, 1]
    ranks = np.argsort(pairs, kind="stable").astype(np.int32)
    scores = np.array([score for _, score in vocab] if isinstance(vocab, list) else [], np.float64)
    outside = frozenset(
        token_id
        for token_id, token in engine.added_tokens.items()
        if (token_id >= len(vocab) if len(scores) else token.content not in vocab)
    )
    return ModelTable(stages, settings, scores, merges, pairs[ranks], ranks, outside)


def label(vocabulary: Vocabulary, token_id: int) -> str:
    """A token for reading: as it is spelled, unless that is in the byte-level alphabet."""
    spelling, notation = vocabulary.spellings[token_id] or "", vocabulary.notation
    if not notation.byte_level or token_id in vocabulary.added:
        return spelling
    suffix = notation.word_suffix if spelling.endswith(notation.word_suffix) else ""
    return visible(vocabulary.bytes_of(token_id)) + suffix
