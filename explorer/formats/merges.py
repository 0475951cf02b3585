"""Find the merges of a BPE vocabulary that only ranks its tokens, as tiktoken's and SentencePiece's do.

Those join the two neighbours that spell the best-ranked token. What happens inside a token's span doesn't depend on the
text around it, so a token always comes from the same pair: the last one joined when its own text is encoded.
Every token is encoded at once here, in NumPy, which also leaves other threads free to run.
"""

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.vocabulary import Ints, edges_of

Hashes = NDArray[np.uint64]
# Hashes are polynomials in BASE, modulo 2**64. The texts known to collide there are longer than limits.TOKEN_LENGTH.
BASE = 0x9E3779B97F4A7C13


class _Table:
    """Token numbers by hash."""

    def __init__(self, hashes: Hashes) -> None:
        self.missing = len(hashes)
        bits = (8 * len(hashes)).bit_length()
        self._shift = np.uint64(64 - bits)
        self._hashes = np.append(hashes, np.uint64(0))
        # Linear probing: in order of their home slots, each token takes the first free slot from its home on.
        homes = self._homes(hashes)
        order, steps = np.argsort(homes), np.arange(len(hashes))
        self._slots = np.full((1 << bits) + len(hashes) + 1, self.missing, np.int32)
        self._slots[np.maximum.accumulate(homes[order] - steps) + steps] = order

    def _homes(self, hashes: Hashes) -> Ints:
        return (hashes >> self._shift).view(np.int64)

    def find(self, hashes: Hashes) -> NDArray[np.int32]:
        slots = self._homes(hashes)
        found = self._slots.take(slots)
        wrong = np.flatnonzero((self._hashes.take(found) != hashes) & (found != self.missing))
        while len(wrong):
            slots[wrong] += 1
            found[wrong] = again = self._slots.take(slots[wrong])
            wrong = wrong[(self._hashes.take(again) != hashes[wrong]) & (again != self.missing)]
        return found


def last_merges(symbols: NDArray[np.integer], sizes: Ints, ranks: Ints) -> tuple[Ints, Ints]:
    """The tokens that merging can reach, by rank, and how many of each one's symbols are in its pair's left half.

    `symbols` holds the tokens' bytes or code points end to end. The lowest rank merges first, and then the leftmost.

    >>> tokens, cuts = last_merges(np.frombuffer(b"bcababcxyz", np.uint8), np.array([2, 2, 3, 3]), np.arange(4))
    >>> tokens.tolist(), cuts.tolist()  # b+c, a+b, a+bc, and nothing leads to xyz
    ([0, 1, 2], [1, 1, 1])
    """
    longest = int(sizes.max(initial=0))
    limits.TOKEN_LENGTH.check(longest)
    limits.MERGE_WORK.check(int(sizes @ sizes))
    starts = edges_of(sizes)[:-1]
    powers = np.cumprod(np.full(longest + 1, BASE, np.uint64))
    inverses = np.cumprod(np.full(longest + 1, pow(BASE, -1, 2**64), np.uint64))
    # A stretch of a token hashes to the difference of two running sums, divided by the power at its start.
    places = np.arange(len(symbols)) - np.repeat(starts, sizes)
    sums = np.zeros(len(symbols) + 1, np.uint64)
    np.cumsum((symbols.astype(np.uint64) + np.uint64(1)) * powers.take(places), out=sums[1:])
    inverses = np.append(np.uint64(1), inverses)
    table = _Table(sums[starts + sizes] - sums[starts])
    never = np.iinfo(np.int32).max
    rank_of = np.append(ranks, never).astype(np.int32)

    def rank(base: Ints, start: NDArray[np.int16], end: NDArray[np.int16]) -> NDArray[np.int32]:
        return rank_of.take(table.find((sums.take(base + end) - sums.take(base + start)) * inverses.take(start)))

    # Tokens that are down to the same number of parts go on together, a row each: where its parts are cut,
    # and the rank of each pair of neighbours.
    tokens, cuts, pairs = np.zeros(0, np.int64), np.zeros((0, longest + 1), np.int16), np.zeros((0, longest), np.int32)
    by_size = np.argsort(sizes.astype(np.int16), kind="stable")
    size_edges = edges_of(np.bincount(sizes, minlength=longest + 1))
    for parts in range(longest, 1, -1):
        new = by_size[size_edges[parts] : size_edges[parts + 1]]
        every = np.arange(parts + 1, dtype=np.int16)
        tokens = np.append(tokens, new)
        cuts = np.vstack([cuts, np.broadcast_to(every, (len(new), parts + 1))])
        fresh = rank(starts[new, None].repeat(parts - 1), np.tile(every[:-2], len(new)), np.tile(every[2:], len(new)))
        pairs = np.vstack([pairs.reshape(-1, parts - 1), fresh.reshape(-1, parts - 1)])
        if parts == 2:
            order = np.argsort(ranks[tokens], kind="stable")
            return tokens[order], cuts[order, 1].astype(np.int64)
        best = pairs.argmin(axis=1)
        if not (alive := pairs[np.arange(len(best)), best] != never).all():
            tokens, cuts, pairs, best = tokens[alive], cuts[alive], pairs[alive], best[alive]
        cuts = np.where(every[:-1] <= best[:, None], cuts[:, :-1], cuts[:, 1:])
        pairs = np.where(every[:-3] < best[:, None], pairs[:, :-1], pairs[:, 1:])
        for changed in (best - 1, best):
            rows = np.flatnonzero((changed >= 0) & (changed < parts - 2))
            at = changed[rows]
            pairs[rows, at] = rank(starts[tokens[rows]], cuts[rows, at], cuts[rows, at + 2])
    return tokens, tokens
