"""Compare two models' merges or scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.diff.overlap import UNMATCHED, Overlap
from explorer.analysis.pipeline_tables import model_table
from explorer.core.engine import Engine
from explorer.core.vocabulary import Ints

#: How many of the merges that compete with a changed one are tried against it, on each side of it.
MOST_COMPETING = 100
# Files hold scores as 32-bit floats, 64-bit floats or decimals.
SCORE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class ModelChanges:
    """How two models differ on the tokens that they share. A merge is a row of the two ids that it joins."""

    #: The merges that the other side lacks.
    only_a: Ints
    only_b: Ints
    #: A's merges on either side of each place where B's order goes against A's.
    reordered: Ints
    #: A's ids of the tokens that B scores differently.
    rescored: Ints


def compare_models(a: Engine, b: Engine, tokens: Overlap) -> ModelChanges:
    a_merges, b_merges = _merges(a), _merges(b)
    if not (len(a_merges) and len(b_merges)):
        return ModelChanges(a_merges[:0], a_merges[:0], a_merges[:0], _rescored(a, b, tokens))
    in_b, in_a = tokens.a_to_b[a_merges], tokens.b_to_a[b_merges]
    a_pairs, b_pairs = (merges[:, 0] << 32 | merges[:, 1] for merges in (in_b, b_merges))
    _, a_ranks, b_ranks = np.intersect1d(a_pairs, b_pairs, return_indices=True)
    only_a = a_merges[~_accounted_for(a, b, a_ranks) & np.all(in_b != UNMATCHED, axis=1)]
    only_b = b_merges[~_accounted_for(b, a, b_ranks) & np.all(in_a != UNMATCHED, axis=1)]
    order = np.argsort(a_ranks)
    a_ranks, b_ranks = a_ranks[order], b_ranks[order]
    # Files list the several merges that make one token in any order.
    other_token = np.diff(model_table(a).merges[a_ranks, 2]) != 0
    out_of_order = np.flatnonzero((np.diff(b_ranks) < 0) & other_token)
    return ModelChanges(
        only_a, only_b, a_merges[a_ranks[np.union1d(out_of_order, out_of_order + 1)]], np.zeros(0, np.int64)
    )


def competing_merges(engine: Engine, merge: Ints) -> list[bytes]:
    """For a merge of x and y: each wxy where w and x merge too, and each xyz where y and z do."""
    left, right, _ = model_table(engine).merges.T
    bytes_of = engine.vocabulary.bytes_of
    joined = bytes_of(merge[0]) + bytes_of(merge[1])
    before, after = left[right == merge[0]][:MOST_COMPETING], right[left == merge[1]][:MOST_COMPETING]
    return [bytes_of(w) + joined for w in before.tolist()] + [joined + bytes_of(z) for z in after.tolist()]


def _accounted_for(engine: Engine, other: Engine, shared_ranks: Ints) -> NDArray[np.bool_]:
    """Which merges the other side has too, or has no need of.

    A conversion from ranks or scores lists every way to make a token, in a row. The original needs only the one that
    is ever taken, so against a side with one merge a token, the rest of that row is no difference.
    """
    made, theirs = (model_table(each).merges[:, 2] for each in (engine, other))
    has_one_each = len(np.unique(theirs)) == len(theirs)
    rows = np.cumsum(np.diff(made, prepend=-1) != 0) if has_one_each else np.arange(len(made))
    return np.isin(rows, rows[shared_ranks])


def _merges(engine: Engine) -> Ints:
    return model_table(engine).merges[:, :2].astype(np.int64)


def _rescored(a: Engine, b: Engine, tokens: Overlap) -> Ints:
    a_scores, b_scores = model_table(a).scores, model_table(b).scores
    partners = tokens.a_to_b[: len(a_scores)]
    shared = np.flatnonzero((partners != UNMATCHED) & (partners < len(b_scores)))
    shared = np.setdiff1d(shared, list(a.added_tokens))
    return shared[~np.isclose(a_scores[shared], b_scores[partners[shared]], SCORE_TOLERANCE)]
