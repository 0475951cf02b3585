"""How large each character of one text becomes, where its neighbours matter too."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from explorer.core.added_token import AddedToken
from explorer.core.offsets.arrays import distinct
from explorer.core.offsets.character_sizes import IRREGULAR, SPACE, CharacterSizes
from explorer.core.offsets.clusters import clusters, distinct_texts
from explorer.core.vocabulary import Ints, code_points, edges_of, ranges

#: `` becomes " in ALBERT.
DOUBLED_MARK = r"([^\w\s])\1"
WORD = r"\S{2,}"


class TextSizes:
    """Under NFC, "e", U+0301, " " and "x" start as the sizes 1, 2, 0 and 1.

    The tokens have only 3 non-space bytes, so the first two are merged: the sizes become 2, 0, 0 and 1, and
    `span_ends` becomes {0: 2}.
    """

    def __init__(self, sizes: CharacterSizes, text: str) -> None:
        self._sizes, self.text = sizes, text
        self.codes = code_points(text)
        alone = sizes.of_characters(self.codes)
        self.space_at = np.flatnonzero(alone == SPACE)
        self.non_space = np.maximum(alone, 0).astype(np.int32)
        #: Of characters that were merged, the first has the size of them all, and its span ends after the last.
        self.span_ends: dict[int, int] = {}

    def merge_until(self, total: int, ids: Ints) -> None:
        """Merge characters that were normalized together, until the text has the tokens' `total` non-space bytes."""
        candidates = self._candidates(ids)
        while self.non_space.sum() != total and (spans := next(candidates, None)):
            self._merge(*spans)
        if self.non_space.sum() > total:
            # Whitespace beyond ASCII counts as non-space bytes, until a normalizer strips it.
            self.non_space[: len(self.text) - len(self.text.lstrip())] = 0

    def of_unknown_tokens(self, known_before: Ints, known_total: int) -> Ints | None:
        """The size of each unknown token, if the unknown characters come after exactly `known_before` known bytes.

        In "a中文b", one unknown token after 1 known byte stands for 6 bytes.
        """
        unknown, unmerged = self._sizes.unknown_by_code.take(self.codes).astype(np.int32), self.non_space.copy()
        if self.non_space.sum() - unknown.sum() != known_total:
            self._merge(*self._clusters(), unknown)
        unknown_at = np.flatnonzero(unknown)
        known_through = np.cumsum(self.non_space - unknown, dtype=np.int32)
        begins_token = np.ones(len(unknown_at), bool)
        if self._sizes.engine.fuses_unknown:
            # A run goes on over dropped characters, and ends at a space or at a known byte.
            spaces_before = np.searchsorted(self.space_at, unknown_at)
            begins_token[1:] = np.diff(known_through[unknown_at] + spaces_before) > 0
        if (
            unknown.min(initial=0) <= IRREGULAR
            or known_through[-1:].sum() != known_total
            or not np.array_equal(known_through[unknown_at[begins_token]], known_before)
        ):
            self.non_space, self.span_ends = unmerged, {}
            return None
        token_edges = np.append(np.flatnonzero(begins_token), len(unknown_at))
        return np.diff(edges_of(unknown[unknown_at])[token_edges])

    def _clusters(self) -> tuple[Ints, Ints]:
        wide_at = np.flatnonzero(self.codes > 0x7F)
        return clusters(wide_at, self.codes[wide_at])

    def _candidates(self, ids: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The starts and ends of runs of characters that may be normalized as one, from the likeliest kind on."""
        yield self._clusters()
        added = self._sizes.engine.added_tokens
        used = [added[token_id] for token_id in distinct(ids).tolist() if token_id in added]
        added_tokens = "|".join(map(_pattern_of, sorted(used, key=lambda token: -len(token.content))))
        for pattern in filter(None, [added_tokens, DOUBLED_MARK, WORD]):
            spans = np.array([match.span() for match in re.finditer(pattern, self.text)], np.int64).reshape(-1, 2)
            yield spans[:, 0], spans[:, 1]

    def _merge(self, starts: Ints, ends: Ints, unknown: NDArray[np.int32] | None = None) -> None:
        """Merge characters that normalize differently together than alone, such as e and U+0301."""
        if not len(starts):
            return
        texts, which = distinct_texts(self.text, self.codes, starts, ends)
        together = self._sizes.of_texts(texts)
        # These are matched before the normalizer runs, or swallow whitespace, so they have their token's size.
        kept_whole = {
            token.content: token_id
            for token_id, token in self._sizes.engine.added_tokens.items()
            if token.special or token.lstrip or token.rstrip or not token.normalized
        }
        for index, text in enumerate(texts):
            if (token_id := kept_whole.get(text, kept_whole.get(text.strip()))) is not None:
                together.non_space[index] = self._sizes.tokens.table_for(np.array([token_id])).non_space[token_id]

        rows = [(self.non_space, together.non_space[which])]
        if unknown is not None:
            rows.append((unknown, together.unknown[which]))
        members, edges = ranges(starts, ends - starts), edges_of(ends - starts)
        differs = np.zeros(len(starts), bool)
        for per_character, per_span in rows:
            alone = np.diff(edges_of(per_character[members])[edges])
            differs |= (per_span >= 0) & (per_span != alone)
        starts, ends = starts[differs], ends[differs]
        for per_character, per_span in rows:
            per_character[ranges(starts, ends - starts)] = 0
            per_character[starts] = per_span[differs]
        self.span_ends.update(zip(starts.tolist(), ends.tolist(), strict=True))


def _pattern_of(token: AddedToken) -> str:
    pattern = re.escape(token.content)
    if token.lstrip:
        # The lookbehind tries a run of whitespace once, and not from each of its characters.
        pattern = r"(?:(?<!\s)\s++)?" + pattern
    if token.rstrip:
        pattern += r"\s*"
    return pattern
