"""Find where two long lists of ids differ. difflib would take the square of their length."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.parting import common_ends
from explorer.core.vocabulary import Ints

Hashes = NDArray[np.uint64]
#: The start and end of some ids in the old list, and of those that replace them in the new one.
Replacement = tuple[int, int, int, int]

#: The lists are matched on runs of this many ids, so changes with fewer ids between them count as one.
RUN_LENGTH = 4
#: A run that is too common to match on may be rare within one replacement, so long replacements are searched again.
SEARCHES = 3
SHORTEST_SEARCHED_AGAIN = 64


def replacements(old: Ints, new: Ints, searches: int = SEARCHES) -> Iterator[Replacement]:
    """What turns `old` into `new`, in order.

    >>> list(replacements(np.array([1, 2, 3, 4, 5, 6, 7]), np.array([9, 2, 3, 4, 5, 7])))
    [(0, 1, 0, 1), (5, 6, 5, 5)]
    """
    head, tail = common_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matches = _matches(old, new) if searches else []
    if not matches:
        if len(old) or len(new):
            yield head, head + len(old), head, head + len(new)
        return
    old_at = new_at = 0
    for old_start, new_start, size in [*matches, (len(old), len(new), 0)]:
        # Two matches can share a few ids on one side, as when a repeated word is removed.
        old_shift, new_shift = old_start - old_at, new_start - new_at
        overlap = max(-old_shift, -new_shift, 0)
        old_gap, new_gap = old[old_at : old_start + overlap], new[new_at : new_start + overlap]
        searches_left = searches - 1 if min(len(old_gap), len(new_gap)) >= SHORTEST_SEARCHED_AGAIN else 0
        old_base, new_base = head + old_at, head + new_at
        for old_from, old_to, new_from, new_to in replacements(old_gap, new_gap, searches_left):
            yield old_base + old_from, old_base + old_to, new_base + new_from, new_base + new_to
        old_at, new_at = old_start + size, new_start + size


def _matches(old: Ints, new: Ints) -> list[tuple[int, int, int]]:
    """Runs that both lists have in the same order, each as its start in the old, its start in the new and its size."""
    if min(len(old), len(new)) < RUN_LENGTH:
        return []
    old_starts, new_starts = _paired(_run_hashes(old), _run_hashes(new))
    if not len(old_starts):
        return []
    in_order = _longest_rising(new_starts)
    old_starts, new_starts = old_starts[in_order], new_starts[in_order]
    # Runs that touch, and are shifted alike, are one longer run.
    old_steps, new_steps = np.diff(old_starts), np.diff(new_starts)
    breaks = np.flatnonzero((old_steps != new_steps) | (old_steps > RUN_LENGTH))
    first, last = np.append(0, breaks + 1), np.append(breaks, len(old_starts) - 1)
    sizes = old_starts[last] - old_starts[first] + RUN_LENGTH
    return list(zip(old_starts[first].tolist(), new_starts[first].tolist(), sizes.tolist(), strict=True))


def _run_hashes(ids: Ints) -> Hashes:
    count = len(ids) - RUN_LENGTH + 1
    hashes = np.zeros(count, np.uint64)
    for offset in range(RUN_LENGTH):
        hashes = (hashes + ids[offset : offset + count].astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _paired(old: Hashes, new: Hashes) -> tuple[Ints, Ints]:
    """Where the runs are that both lists have equally often. The first goes with the first, and so on."""
    old_values, old_counts = np.unique(old, return_counts=True)
    new_values, new_counts = np.unique(new, return_counts=True)
    _, in_old, in_new = np.intersect1d(old_values, new_values, assume_unique=True, return_indices=True)
    as_often = old_counts[in_old] == new_counts[in_new]

    def places(hashes: Hashes, counts: Ints, chosen: Ints) -> Ints:
        is_chosen = np.zeros(len(counts), bool)
        is_chosen[chosen] = True
        by_hash: Ints = np.argsort(hashes, kind="stable")
        return by_hash.compress(np.repeat(is_chosen, counts))

    old_places, new_places = places(old, old_counts, in_old[as_often]), places(new, new_counts, in_new[as_often])
    by_old_place = np.argsort(old_places)
    return old_places[by_old_place], new_places[by_old_place]


def _longest_rising(values: Ints) -> Ints:
    """The indexes of a longest rising subsequence, by patience sorting. What it leaves out was moved.

    >>> _longest_rising(np.array([7, 1, 2, 9, 3])).tolist()
    [1, 2, 4]
    """
    if np.all(np.diff(values) > 0):
        return np.arange(len(values))
    pile_tops: list[int] = []
    piles = []
    for value in values.tolist():
        pile = bisect_left(pile_tops, value)
        pile_tops[pile : pile + 1] = [value]
        piles.append(pile)
    chosen, wanted = [], len(pile_tops) - 1
    for index in reversed(range(len(piles))):
        if piles[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return np.array(chosen[::-1])
