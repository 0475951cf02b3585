"""Where two tokenizers cut one text differently."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding
from explorer.core.notebook import line_html, tokens_html
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind, code_points, edges_of, ranges
from explorer.core.wording import counted


@dataclass(frozen=True)
class Stretch:
    """The text between two boundaries that both sides share, and each side's tokens for it."""

    index: int
    text: str
    char_start: int
    char_end: int
    a: slice
    b: slice

    @property
    def a_count(self) -> int:
        return int(self.a.stop - self.a.start)

    @property
    def b_count(self) -> int:
        return int(self.b.stop - self.b.start)


@dataclass(frozen=True)
class RepeatedDifference:
    """A difference where it first occurs, and how often it does."""

    stretch: Stretch
    times: int

    @property
    def extra(self) -> int:
        """How many more tokens B spends on it than A, over the whole text."""
        return (self.stretch.b_count - self.stretch.a_count) * self.times


class TextCount(NamedTuple):
    """One tokenizer's count of a text, and what it pays for a low one."""

    name: str
    tokens: int
    unknown: int
    #: Characters other than whitespace that are dropped, or are in an unknown token.
    lost: int


class Comparison:
    """Two encodings of one text, cut into stretches that hold each token of both exactly once.

    Stretch `n` is tokens `a_edges[n]:a_edges[n + 1]` of `a`, and likewise of `b`. It never ends inside a character.
    """

    def __init__(self, text: str, a: Encoding, b: Encoding) -> None:
        self.text, self.a, self.b = text, a, b
        self.a_edges, self.b_edges = _shared_edges(a, b, len(text))

    def __len__(self) -> int:
        return len(self.a_edges) - 1

    def __repr__(self) -> str:
        return f"Comparison({len(self.a):,} and {len(self.b):,} tokens, {len(self.differences):,} differences)"

    def _repr_html_(self) -> str:
        def side(name: str, encoding: Encoding, edges: Ints) -> str:
            is_different = np.repeat(self.differs, np.diff(edges))
            caption = f"{name}: {encoding.tokenizer.name}, {counted(len(encoding), 'token')}"
            return tokens_html(encoding, caption, stands_out=lambda token: bool(is_different[token]))

        summary = line_html(counted(len(self.differences), "difference"))
        return summary + side("A", self.a, self.a_edges) + side("B", self.b, self.b_edges)

    @property
    def ratio(self) -> float | None:
        """B's count over A's."""
        return len(self.b) / len(self.a) if len(self.a) else None

    @cached_property
    def counts(self) -> tuple[TextCount, TextCount]:
        return count_of(self.a, self.text), count_of(self.b, self.text)

    @property
    def same_ids(self) -> bool | None:
        """None if a side has no ids."""
        if self.a.tokenizer.has_ids and self.b.tokenizer.has_ids:
            return np.array_equal(self.a.ids, self.b.ids)
        return None

    @cached_property
    def differs(self) -> NDArray[np.bool_]:
        """Per stretch: whether the sides cut it differently. One token on each side is alike, whatever its id."""
        counts = np.diff(self.a_edges)
        differs: NDArray[np.bool_] = counts != np.diff(self.b_edges)
        # As many tokens on both sides can still cut a character's bytes in other places.
        several = np.flatnonzero(~differs & (counts > 1))
        inner = counts[several] - 1
        a_cuts, b_cuts = (
            encoding.byte_offsets[:, 1][ranges(edges[several], inner)]
            for encoding, edges in ((self.a, self.a_edges), (self.b, self.b_edges))
        )
        differs[np.repeat(several, inner)[a_cuts != b_cuts]] = True
        return differs

    @cached_property
    def differences(self) -> Ints:
        """The indexes of the stretches that differ."""
        return np.flatnonzero(self.differs)

    def stretches(self, indexes: Ints | Sequence[int]) -> list[Stretch]:
        at = np.asarray(indexes, np.int64)
        columns = (at, *self._spans(at), self.a_edges[at], self.a_edges[at + 1], self.b_edges[at], self.b_edges[at + 1])
        return [
            Stretch(index, self.text[start:end], start, end, slice(a_start, a_end), slice(b_start, b_end))
            for index, start, end, a_start, a_end, b_start, b_end in np.column_stack(columns).tolist()
        ]

    def costliest(self, limit: int = 10) -> list[RepeatedDifference]:
        """The differences that move the counts furthest apart, with repeats of the same tokens taken together."""
        at = self.differences
        a_hashes, b_hashes = _hashes(self.a.entries, self.a_edges, at), _hashes(self.b.entries, self.b_edges, at)
        _, first, times = np.unique(_mixed(a_hashes) + b_hashes, return_index=True, return_counts=True)
        at = at[first]
        extras = self.b_edges[at + 1] - self.b_edges[at] - self.a_edges[at + 1] + self.a_edges[at]
        order = np.lexsort((at, -np.abs(extras) * times))[:limit]
        return list(map(RepeatedDifference, self.stretches(at[order]), times[order].tolist()))

    def _spans(self, at: Ints) -> tuple[Ints, Ints]:
        """The characters that either side's tokens cover in these stretches."""
        starts, ends = np.full(len(at), len(self.text)), np.zeros(len(at), np.int64)
        for encoding, edges in ((self.a, self.a_edges), (self.b, self.b_edges)):
            held = np.flatnonzero(edges[at + 1] > edges[at])
            starts[held] = np.minimum(starts[held], encoding.offsets[:, 0][edges[at[held]]])
            ends[held] = np.maximum(ends[held], encoding.offsets[:, 1][edges[at[held] + 1] - 1])
        # Tokens inserted after the text cover none of it, even if one side's last real token ends sooner.
        is_after_text = (self.a_edges[at] >= _body(self.a).stop) & (self.b_edges[at] >= _body(self.b).stop)
        return np.where(is_after_text, ends, starts), ends


def compare(
    a: Tokenizer, b: Tokenizer, text: str, *, add_special_tokens: bool = True, split_special_tokens: bool | None = None
) -> Comparison:
    """Align two tokenizers' tokens for a text on the boundaries that they share."""
    first, second = (
        tokenizer.encode(text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens)
        for tokenizer in (a, b)
    )
    return Comparison(text, first, second)


def count_of(encoding: Encoding, text: str) -> TextCount:
    is_unknown = encoding.kind_codes == Kind.UNKNOWN.code
    return TextCount(encoding.tokenizer.name, len(encoding), int(is_unknown.sum()), _lost(encoding, text, is_unknown))


def ranked(counts: Iterable[TextCount]) -> list[TextCount]:
    """Fewest tokens first. Losing text is no saving, so those that do come last, the worst at the end."""
    return sorted(counts, key=lambda count: (count.lost, count.tokens))


def _lost(encoding: Encoding, text: str, is_unknown: NDArray[np.bool_]) -> int:
    starts, ends = encoding.offsets[~is_unknown].T if is_unknown.any() else encoding.offsets.T
    # What lies between one known token and the next was dropped, or is unknown.
    gaps = np.flatnonzero(ends[:-1] < starts[1:])
    gap_starts = np.concatenate([[0], ends[gaps], ends[-1:]])
    gap_ends = np.concatenate([starts[:1], starts[gaps + 1], [len(text)]])
    places = ranges(gap_starts, gap_ends - gap_starts)
    if not len(places):
        return 0
    codes, times = np.unique(code_points(text)[places], return_counts=True)
    return sum(count for code, count in zip(codes.tolist(), times.tolist(), strict=True) if not chr(code).isspace())


def _hashes(ids: Ints, edges: Ints, at: Ints) -> NDArray[np.uint64]:
    """A 64-bit hash of the ids in each of these stretches."""
    sizes = edges[at + 1] - edges[at]
    places = ranges(np.ones_like(sizes), sizes)
    terms = _mixed((ids[ranges(edges[at], sizes)] << 32 | places).view(np.uint64))
    return np.diff(edges_of(terms.view(np.int64))[edges_of(sizes)]).view(np.uint64)


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        values = (values ^ values >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return values


def _shared_edges(a: Encoding, b: Encoding, length: int) -> tuple[Ints, Ints]:
    a_shared, b_shared = _meeting(_Boundaries(a, length), _Boundaries(b, length))
    # Inserted tokens are stretches of their own, where either side has any.
    before = [] if len(a_shared) and a_shared[0] == b_shared[0] == 0 else [(0, 0)]
    last = (a_shared[-1], b_shared[-1]) if len(a_shared) else (0, 0)
    after = list(dict.fromkeys([last, (_body(a).stop, _body(b).stop), (len(a), len(b))]))[1:]
    (a_before, b_before), (a_after, b_after) = (np.array(ends, np.int64).reshape(-1, 2).T for ends in (before, after))
    return np.concatenate([a_before, a_shared, a_after]), np.concatenate([b_before, b_shared, b_after])


class _Boundaries:
    """The places before each of a text's tokens, and after the last."""

    def __init__(self, encoding: Encoding, length: int) -> None:
        body = _body(encoding)
        self.first_token, self.length = body.start, length
        self._starts, self._ends = starts, ends = encoding.offsets[body].T
        #: Which are boundaries: not inside a character, nor after a token that spans nothing, as a lone `▁` may.
        self.is_boundary = np.append(True, starts < ends)
        self.is_boundary[1:-1] &= ends[:-1] <= starts[1:]
        covers_ends = len(starts) > 0 and starts[0] == 0 and ends[-1] == length
        self.drops_text = not covers_ends or bool((ends[:-1] < starts[1:]).any())

    def characters(self) -> Ints:
        """Where each is, if no text is dropped. A place that is no boundary is put past the text's end."""
        at = np.append(self._starts, self.length)
        at[np.flatnonzero(~self.is_boundary)] = self.length + 1
        return at

    def extents(self) -> tuple[Ints, Ints, Ints]:
        """Of each boundary: the token after it, and the first and last character it could be at. No two touch."""
        at = np.flatnonzero(self.is_boundary)
        return at + self.first_token, np.append(0, self._ends)[at], np.append(self._starts, self.length)[at]


def _meeting(a: _Boundaries, b: _Boundaries) -> tuple[Ints, Ints]:
    """The token after each boundary that both sides could have at one character, for A and for B."""
    if not a.drops_text and not b.drops_text:
        # Marking the characters is several times quicker than searching.
        a_at, b_at = a.characters(), b.characters()
        in_a, in_b = np.zeros((2, a.length + 2), bool)
        in_a[a_at] = in_b[b_at] = True
        in_a[-1] = in_b[-1] = False
        return np.flatnonzero(in_b.take(a_at)) + a.first_token, np.flatnonzero(in_a.take(b_at)) + b.first_token
    (a_tokens, a_earliest, a_latest), (b_tokens, b_earliest, b_latest) = a.extents(), b.extents()
    first_met = np.searchsorted(b_latest, a_earliest)
    met_count = np.searchsorted(b_earliest, a_latest, "right") - first_met
    return np.repeat(a_tokens, met_count), b_tokens[ranges(first_met, met_count)]


def _body(encoding: Encoding) -> slice:
    """The tokens that came from the text, between the inserted ones."""
    start = 0
    for run in encoding.runs:
        if run.source:
            return slice(start, start + len(run.ids))
        start += len(run.ids)
    return slice(start, start)
